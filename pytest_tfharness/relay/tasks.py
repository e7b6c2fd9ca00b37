"""Background work on the relay's event loop, which itself keeps only weak references to tasks."""

import asyncio
from collections.abc import Coroutine
from typing import Any, TypeVar

T = TypeVar("T")


class TaskSet(set[asyncio.Future[Any]]):
    def spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(work)
        self.add(task)
        task.add_done_callback(self.discard)
        return task

    async def finish(self) -> None:
        await asyncio.gather(*self, return_exceptions=True)

    async def cancel(self) -> None:
        for task in self:
            task.cancel()
        await self.finish()
