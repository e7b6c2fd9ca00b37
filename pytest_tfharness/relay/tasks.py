"""Background work on the relay's event loop, which itself keeps only weak references to tasks."""

import asyncio
from collections.abc import Coroutine
from typing import Any, TypeVar

T = TypeVar("T")


class TaskSet(set[asyncio.Future[Any]]):
    def spawn(self, work: Coroutine[Any, Any, T], *, awaited: bool = False) -> asyncio.Task[T]:
        """Start a task. Unless it is `awaited`, an error that ends it goes to the loop's exception handler."""
        task = asyncio.create_task(work)
        self.add(task)
        task.add_done_callback(self.discard)
        if not awaited:
            task.add_done_callback(_pass_error_on)
        return task

    async def finish(self) -> None:
        await asyncio.gather(*self, return_exceptions=True)

    async def cancel(self) -> None:
        for task in self:
            task.cancel()
        await self.finish()


def _pass_error_on(task: asyncio.Task[Any]) -> None:
    if not task.cancelled() and (error := task.exception()):
        task.get_loop().call_exception_handler({"message": "a background task failed", "exception": error})
