"""A throwaway copy of a stack, which reads as the original does and cannot change it.

A tree stands for `/`: the copy of `/home/me/repo` is `tree/home/me/repo`. So every folder keeps its name, `..` and
links stay inside, and a copy can grow without moving. A stack is copied in four steps:

    stack_files, reach   what its text shows that it can touch
    copy_plan, listing   which of the user's files that comes to
    spares, copying      the files themselves, from an earlier copy where there is one
    git, module_sources  the few that must differ from their originals
"""
