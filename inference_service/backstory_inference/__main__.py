"""`python -m backstory_inference`"""

from importlib.util import find_spec

from backstory.errors import FailedPrecondition
from backstory.serving.inner import InnerServer
from backstory.serving.process import run_service
from backstory.serving.settings import ServerSettings
from backstory.v1 import inference_pb2
from backstory_inference.service import Backend, InferenceService
from backstory_inference.settings import InferenceSettings
from backstory_inference.upstream.backend import UpstreamBackend


async def main() -> None:
    settings = InferenceSettings.load()
    server = InnerServer("inference", ServerSettings.load())
    backend = await _open_backend(settings)
    # The jobs' server is first asked when a job runs, so that chat starts without it.
    jobs = UpstreamBackend(settings, is_for_jobs=True) if settings.job_upstream_url else None
    try:
        contract = inference_pb2.DESCRIPTOR.services_by_name["InferenceService"]
        server.add(contract, InferenceService(backend, jobs or backend, settings))
        await server.run(backend.is_ready)
    finally:
        await backend.close()
        if jobs:
            await jobs.close()


async def _open_backend(settings: InferenceSettings) -> Backend:
    if settings.upstream_url:
        return await UpstreamBackend.connect(settings)
    if not all(map(find_spec, ("llama_cpp", "gguf", "llguidance"))):
        raise FailedPrecondition(
            "EXTRA_MISSING",
            'running a model here needs `pip install "backstory[llama]"`; '
            "or set BACKSTORY_UPSTREAM_URL to use another server's",
        )
    from backstory_inference.llama.trial import tried
    from backstory_inference.weights.locate import locate

    file = locate(settings.model)
    with tried(file.path, settings.model_device) as repack:
        from backstory_inference.llama.backend import LlamaBackend

        return LlamaBackend(file, settings, repack)


if __name__ == "__main__":
    run_service("inference", main)
