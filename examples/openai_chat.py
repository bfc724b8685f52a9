"""The official OpenAI client, with a new base URL, a user and a thread."""

import os

from openai import OpenAI

url = os.environ.get("BACKSTORY_URL", "http://127.0.0.1:8080")
user = os.environ.get("BACKSTORY_USER", "ada")
openai = OpenAI(base_url=f"{url}/v1", api_key=os.environ.get("BACKSTORY_API_KEY", "none"))

for thread, text in [("monday", "My dog is called Biscuit."), ("friday", "What is my dog called?")]:
    reply = openai.chat.completions.create(
        model="default",
        messages=[{"role": "user", "content": text}],
        max_tokens=40,
        extra_body={"user_id": user, "thread_id": thread},
    )
    print("Recalled:", reply.used_memories)
    print("Answer:", reply.choices[0].message.content)
