"""One JSON object a line on standard error: `log.info("event", extra={"field": value})`."""

import json
import logging
import traceback
from datetime import UTC, datetime

from backstory.errors import BackstoryError
from backstory.serving.call import current_run_id

_RECORD_FIELDS = {*vars(logging.makeLogRecord({})), "message", "color_message"}


class _JsonFormatter(logging.Formatter):
    def __init__(self, service: str) -> None:
        super().__init__()
        self._service = service

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "service": self._service,
            "event": record.getMessage(),
        }
        if run_id := current_run_id.get():
            line["run_id"] = run_id
        line |= {key: value for key, value in vars(record).items() if key not in _RECORD_FIELDS}
        if record.exc_info and (error := record.exc_info[1]):
            # An exception's own text may quote a user's, so only its type and place are logged.
            line["error"] = describe_error(error)
            line["traceback"] = "".join(traceback.format_tb(error.__traceback__))
        return json.dumps(line, default=str)


def describe_error(error: BaseException) -> str:
    """Names an error without any text that a user may have written."""
    kind = type(error).__name__
    return f"{kind} {error.reason}" if isinstance(error, BackstoryError) else kind


def configure_logs(service: str, level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonFormatter(service))
    # Libraries log request URLs and bodies below `warning`.
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    for package in ("backstory", f"backstory_{service}", "__main__"):
        logging.getLogger(package).setLevel(level.upper())
