"""Memory for a model of your own: Backstory builds the prompt, and you make the call."""

import os

from openai import OpenAI

import backstory

user = os.environ.get("BACKSTORY_USER", "ada")
model, openai = os.environ["OPENAI_MODEL"], OpenAI()
memory = backstory.Client()

for thread, text in [("monday", "My dog is called Biscuit."), ("friday", "What is my dog called?")]:
    turn = [{"role": "user", "content": text}]
    context = memory.context(user, thread, turn, token_budget=1024)
    reply = openai.chat.completions.create(model=model, messages=context.messages, max_tokens=40)
    memory.append(user, thread, [*turn, reply.choices[0].message], extract_facts=True)

    print("Recalled:", [hit.text for hit in context.report.recalled])
    print("Answer:", reply.choices[0].message.content)
