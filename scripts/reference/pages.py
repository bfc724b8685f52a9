import json
from pathlib import Path

from backstory_gateway.agents.preset import Preset
from scripts.reference.contracts import Contracts
from scripts.reference.metrics import metrics_page
from scripts.reference.openapi import openapi_document
from scripts.reference.rpcs import rpcs_page
from scripts.reference.settings import presets_page, settings_page

ROOT = Path(__file__).resolve().parents[2]


def pages() -> dict[str, str]:
    schema = json.dumps(Preset.model_json_schema(), indent=2)
    contracts = Contracts(ROOT / "protos")
    return {
        "docs/reference/rpcs.md": rpcs_page(contracts),
        "docs/reference/settings.md": settings_page(),
        "docs/reference/presets.md": presets_page(),
        "docs/reference/metrics.md": metrics_page(),
        "gateway/backstory_gateway/agents/agent.schema.json": f"{schema}\n",
        "gateway/backstory_gateway/web/openapi.json": openapi_document(
            contracts, ROOT / "pyproject.toml"
        ),
    }
