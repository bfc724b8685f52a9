"""The gateway's settings. Credentials and limits declare theirs in `access/`."""

from pydantic import DirectoryPath, Field

from backstory.serving.settings import CommaSeparated, ServerSettings


class GatewaySettings(ServerSettings):
    memory_address: str = Field(description="The memory service, as `host:port` or a gRPC URI.")
    inference_address: str = Field(
        "", description="The inference service. When empty there is no model, and no chat."
    )
    agents: DirectoryPath | None = Field(
        None, description="A folder of `NAME.agent.json` presets, added to the built-in ones."
    )
    metrics_urls: CommaSeparated = Field(
        (), description="Other services' `/metrics`, comma-separated, to merge into the gateway's."
    )
    allow_anonymous: bool = Field(
        False, description="Listen beyond loopback although no credential is set."
    )
    allowed_hosts: CommaSeparated = Field(
        (),
        description="Names besides `localhost` and `host.docker.internal` by which a server "
        "without credentials may be reached, comma-separated; `*` for any.",
    )
    allowed_origins: CommaSeparated = Field(
        (),
        description="Origins whose web pages may call the server, comma-separated, "
        "such as `https://app.example.com`.",
    )
