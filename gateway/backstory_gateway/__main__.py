"""`python -m backstory_gateway`"""

from backstory.serving.process import run_service
from backstory_gateway.access.credentials import CredentialSettings
from backstory_gateway.access.limits import Limits
from backstory_gateway.gateway import Gateway
from backstory_gateway.settings import GatewaySettings


async def main() -> None:
    await Gateway(GatewaySettings.load(), CredentialSettings.load(), Limits.load()).serve()


if __name__ == "__main__":
    run_service("gateway", main)
