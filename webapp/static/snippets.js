// One request as curl, Python and PowerShell, quoted so that it runs as pasted.
//
// A request is { method, url, body, secret, repliesInJson }. Its `secret` is absent,
// { variable } to read it from the environment, or { value }. It `isUnusual` if it has more than
// the characters that bearer tokens commonly have.

const WIDTH = 60;
// Characters that are invisible, reorder a line, or do not survive a clipboard or a terminal.
const FRAGILE = /(?! )[\p{C}\p{Z}]/gu;
// PowerShell takes curly quotes for quotes, and version 5 sends text as Latin-1.
const NOT_ASCII = /[^ -~]/g;
// Linux allows one argument 128 KiB.
const LONGEST_ARGUMENT = 30_000;

const escaped = (character) =>
  character.replace(/[^]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);

const jsonAtom = (unsafe) => (value) => JSON.stringify(value).replace(unsafe, escaped);

const PYTHON_WORDS = new Map([
  [true, "True"],
  [false, "False"],
  [null, "None"],
]);
const pythonAtom = (value) => PYTHON_WORDS.get(value) ?? jsonAtom(FRAGILE)(value);

function wrapped(items) {
  const lines = [];
  for (const item of items) {
    if (lines.at(-1)?.length + item.length < WIDTH) lines.push(`${lines.pop()}, ${item}`);
    else lines.push(item);
  }
  return lines;
}

/** On one line where that fits. A long list of numbers is wrapped like prose. */
function literal(value, atom, step = "  ", indent = "") {
  if (value === null || typeof value !== "object") return atom(value);
  const inner = (each) => literal(each, atom, step, indent + step);
  const isList = Array.isArray(value);
  const [open, close] = isList ? "[]" : "{}";
  const items = isList
    ? value.map(inner)
    : Object.entries(value).map(([name, each]) => `${atom(name)}: ${inner(each)}`);
  const short = open + items.join(", ") + close;
  if (short.length <= WIDTH - indent.length && !short.includes("\n")) return short;
  const lines = isList && value.every((each) => typeof each === "number") ? wrapped(items) : items;
  return `${open}\n${lines.map((line) => indent + step + line).join(",\n")}\n${indent}${close}`;
}

const forShell = (text) => `'${text.replaceAll("'", "'\\''")}'`;

function curl({ method, url, body, secret }) {
  const words = [`curl ${method === "POST" && !body ? "-X POST " : ""}${forShell(url)}`];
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

function python({ method, url, body, secret, repliesInJson }) {
  const bearer = secret?.variable
    ? `"Bearer " + os.environ["${secret.variable}"]`
    : secret && pythonAtom(`Bearer ${secret.value}`);
  const lines = [
    secret?.variable && "import os",
    "import requests\n",
    `reply = requests.${method.toLowerCase()}(`,
    `    ${pythonAtom(url)},`,
    bearer && `    headers={"Authorization": ${bearer}},`,
    body && `    json=${literal(body, pythonAtom, "    ", "    ")},`,
    ")",
    repliesInJson ? "print(reply.json())" : "print(reply.text)",
  ];
  return lines.filter(Boolean).join("\n");
}

const forPowerShell = (text) => `'${text.replaceAll("'", "''")}'`;

function powershell({ method, url, body, secret, repliesInJson }) {
  const bearer = secret?.variable
    ? `"Bearer $env:${secret.variable}"`
    : secret && forPowerShell(`Bearer ${secret.value}`);
  const lines = [
    body && `$body = @'\n${literal(body, jsonAtom(NOT_ASCII))}\n'@`,
    "$request = @{",
    `  Uri = ${forPowerShell(url)}`,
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

export const LANGUAGES = [
  { name: "curl", write: curl, setUp: exported },
  { name: "Python", write: python, setUp: exported, needs: "pip install requests" },
  { name: "PowerShell", write: powershell, setUp: (variable) => `$env:${variable} = '…'` },
];
