/** Names for the types that the build generates from the server's OpenAPI description. */

import type { components, operations, paths } from "./openapi.js";

/** Every message of the contract, as in `Schemas["Hit"]`. */
export type Schemas = components["schemas"];

type Exchange<Sent, Received> = {
  requestBody: { content: { "application/json": Sent } };
  responses: { 200: { content: { "application/json": Received } } };
};
type NameOf<Path> = Path extends `/backstory.v1.${string}/${infer Name}` ? Name : never;
type Rpc = NameOf<keyof paths>;

/** The name of an RPC that has one request and one reply. */
export type Method = {
  [Name in Rpc]: operations[Name] extends Exchange<unknown, unknown> ? Name : never;
}[Rpc];

export type RequestOf<M extends Method> = Schemas[`${M}Request`];
export type ResponseOf<M extends Method> = Schemas[`${M}Response`];
