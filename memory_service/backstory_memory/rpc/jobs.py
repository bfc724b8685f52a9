"""Background work that gave up."""

from uuid import UUID

from backstory.errors import InvalidArgument
from backstory.serving.call import Call
from backstory.v1 import lifecycle_pb2 as pb
from backstory_memory.arguments import check_id
from backstory_memory.rpc.paging import cut_page, page_position, page_size_of
from backstory_memory.storage import jobs
from backstory_memory.storage.database import Database
from backstory_memory.storage.owners import Owner


class JobRpcs:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def ListFailedJobs(
        self, request: pb.ListFailedJobsRequest, call: Call
    ) -> pb.ListFailedJobsResponse:
        scope, size = _scope_of(call, request.user_id), page_size_of(request.page_size)
        after = page_position(request.page_token, ["", ""])
        async with self._database.transaction(scope) as connection:
            failed = await jobs.list_failed(connection, scope, after, size + 1)
        page, token = cut_page(failed, size, lambda last: [last.user_id, last.id])
        return pb.ListFailedJobsResponse(jobs=page, next_page_token=token)

    async def RetryFailedJobs(
        self, request: pb.RetryFailedJobsRequest, call: Call
    ) -> pb.RetryFailedJobsResponse:
        scope = _scope_of(call, request.user_id)
        try:
            ids = [UUID(job_id) for job_id in request.job_ids]
        except ValueError:
            raise InvalidArgument(
                "BAD_JOB_ID", "job_ids holds something that is no job's id; see ListFailedJobs"
            ) from None
        async with self._database.transaction(scope) as connection:
            retried = await jobs.retry_failed(connection, scope, ids or None)
        return pb.RetryFailedJobsResponse(retried=retried)


def _scope_of(call: Call, user_id: str) -> Owner:
    """An empty `user_id` stands for the whole tenant."""
    return Owner(call.tenant, check_id("user_id", user_id, required=False))
