// A streamed chat over gRPC, with a client generated from protos/ as it loads.
import { fileURLToPath } from "node:url";
import grpc from "@grpc/grpc-js";
import { loadSync } from "@grpc/proto-loader";

const protos = fileURLToPath(new URL("../../protos", import.meta.url));
const contract = loadSync("backstory/v1/chat.proto", { includeDirs: [protos], oneofs: true });
const { ChatService } = grpc.loadPackageDefinition(contract).backstory.v1;

const address = process.env.BACKSTORY_GRPC ?? "127.0.0.1:50051";
const client = new ChatService(address, grpc.credentials.createInsecure());

const userId = process.env.BACKSTORY_USER ?? "ada";
const text = "What is the capital of France?";
for await (const reply of client.chat({ userId, threadId: "node-grpc", text })) {
  if (reply.event === "text") process.stdout.write(reply.text);
  if (reply.event === "finish") console.log(`\n[finished: ${reply.finish.reason}]`);
}
client.close();
