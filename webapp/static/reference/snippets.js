// One request in each language, written so that it runs as pasted.
//
// A request is { method, base, path, body, secret, repliesInJson }. Its `secret` is absent,
// { variable } to read it from the environment, or { value }. It `isUnusual` if it has more than
// the characters that bearer tokens commonly have.

import { CLIENTS } from "./clients.js";
import { FRAGILE, NOT_ASCII, jsonAtom, literal, pythonArgument, pythonAtom } from "./literals.js";

// Linux allows one argument 128 KiB.
const LONGEST_ARGUMENT = 30_000;

const forShell = (text) => `'${text.replaceAll("'", "'\\''")}'`;

function curl({ method, base, path, body, secret }) {
  const words = [`curl ${method === "POST" && !body ? "-X POST " : ""}${forShell(base + path)}`];
  if (secret?.variable) words.push(`-H "Authorization: Bearer $${secret.variable}"`);
  if (secret?.value) words.push(`-H ${forShell(`Authorization: Bearer ${secret.value}`)}`);
  if (body) {
    const json = literal(body, jsonAtom(FRAGILE));
    const fits = !json.includes("'") && json.length < LONGEST_ARGUMENT;
    words.push("-H 'Content-Type: application/json'");
    words.push(fits ? `-d '${json}'` : `--data-binary @- <<'JSON'\n${json}\nJSON`);
  }
  return words.join(" \\\n  ");
}

function python({ method, base, path, body, secret, repliesInJson }) {
  const bearer = secret?.variable
    ? `"Bearer " + os.environ["${secret.variable}"]`
    : secret && pythonAtom(`Bearer ${secret.value}`);
  const lines = [
    secret?.variable && "import os",
    "import requests\n",
    `reply = requests.${method.toLowerCase()}(`,
    `    ${pythonAtom(base + path)},`,
    bearer && `    headers={"Authorization": ${bearer}},`,
    body && `    json=${pythonArgument(body)},`,
    ")",
    repliesInJson ? "print(reply.json())" : "print(reply.text)",
  ];
  return lines.filter(Boolean).join("\n");
}

const forPowerShell = (text) => `'${text.replaceAll("'", "''")}'`;

function powershell({ method, base, path, body, secret, repliesInJson }) {
  const bearer = secret?.variable
    ? `"Bearer $env:${secret.variable}"`
    : secret && forPowerShell(`Bearer ${secret.value}`);
  const lines = [
    body && `$body = @'\n${literal(body, jsonAtom(NOT_ASCII))}\n'@`,
    "$request = @{",
    `  Uri = ${forPowerShell(base + path)}`,
    `  Method = '${method}'`,
    bearer && `  Headers = @{ Authorization = ${bearer} }`,
    body && "  ContentType = 'application/json'\n  Body = $body",
    "}",
    // From version 6 on, PowerShell refuses some such headers unless told otherwise.
    secret?.isUnusual && "if ($IsCoreCLR) { $request.SkipHeaderValidation = $true }",
    `Invoke-RestMethod @request${repliesInJson ? " | ConvertTo-Json -Depth 10" : ""}`,
  ];
  return lines.filter(Boolean).join("\n");
}

const exported = (variable) => `export ${variable}=…`;

/** One that has `paths` can call only those. */
export const LANGUAGES = [
  { name: "curl", write: curl, setUp: exported },
  { name: "Python", write: python, setUp: exported, needs: "pip install requests" },
  { name: "PowerShell", write: powershell, setUp: (variable) => `$env:${variable} = '…'` },
  ...CLIENTS.map((client) => ({ ...client, setUp: exported })),
];
