"""Retention by age, on request."""

from backstory.errors import InvalidArgument
from backstory.serving.call import Call
from backstory.v1.lifecycle_pb2 import ApplyRetentionRequest, ApplyRetentionResponse
from backstory_memory.arguments import owner_of
from backstory_memory.storage.database import Database
from backstory_memory.transcript.retention import MAX_AGE_DAYS, apply_retention


class RetentionRpcs:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def ApplyRetention(
        self, request: ApplyRetentionRequest, call: Call
    ) -> ApplyRetentionResponse:
        if request.all_users and request.user_id:
            raise InvalidArgument(
                "CONFLICTING_FIELDS", "both user_id and all_users are set; give only one of them"
            )
        user_id = None if request.all_users else owner_of(call, request.user_id).user_id
        if not 1 <= request.max_age_days <= MAX_AGE_DAYS:
            raise InvalidArgument(
                "BAD_MAX_AGE", f"max_age_days is {request.max_age_days}; give 1 to {MAX_AGE_DAYS}"
            )
        messages = await apply_retention(
            self._database, call.tenant, user_id, request.max_age_days, dry_run=request.dry_run
        )
        return ApplyRetentionResponse(messages=messages)
