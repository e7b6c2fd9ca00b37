"""What Terragrunt runs in place of the engine. It is a script: its arguments are our socket and the engine's words.

It sends its folder, the number of words, the words and its environment. It gets an exit code, a program to execute
instead, and text to print. NUL bytes separate those fields. Importing `json`, `os` and `socket` would treble its cost.
"""

import _socket
import posix
import sys


def encoded(text: str) -> bytes:
    return text.encode(sys.getfilesystemencoding(), "surrogateescape")


def main() -> int:
    words = [encoded(word) for word in sys.argv[2:]]
    env = [name + b"=" + value for name, value in posix.environ.items()]
    connection = _socket.socket(_socket.AF_UNIX)
    connection.connect(sys.argv[1])
    connection.sendall(b"\0".join([posix.getcwdb(), b"%d" % len(words), *words, *env]))
    connection.shutdown(_socket.SHUT_WR)
    answer = b"".join(iter(lambda: connection.recv(1 << 16), b""))
    connection.close()
    code, program, text = (answer or b"1\0\0").split(b"\0", 2)
    if program:
        posix.execv(program, [program, *words])
    (sys.stderr if int(code) else sys.stdout).buffer.write(text)
    return int(code)


if __name__ == "__main__":
    sys.exit(main())
