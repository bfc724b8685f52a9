// OpenClaw gives its plugins this module. Its own types come only with 650 MB of packages.
declare module "openclaw/plugin-sdk/core" {
  export function delegateCompactionToRuntime(params: unknown): Promise<unknown>;
}
