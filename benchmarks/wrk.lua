-- After `--` come the body's file (or `-` for a GET) and any keys, which are then used in turn.
-- Ends with a line of JSON.

function init(args)
  if args[1] ~= "-" then
    wrk.method = "POST"
    wrk.body = io.open(args[1], "rb"):read("*a")
    wrk.headers["Content-Type"] = "application/json"
  end
  requests = { wrk.format() }
  for index = 2, #args do
    wrk.headers["Authorization"] = "Bearer " .. args[index]
    requests[index - 1] = wrk.format()
  end
end

local turn = 0

function request()
  turn = turn % #requests + 1
  return requests[turn]
end

function done(summary, latency)
  local errors = summary.errors
  print(string.format(
    '{"rate": %f, "median_ms": %f, "p99_ms": %f, "requests": %d, "failures": %d}',
    summary.requests / summary.duration * 1e6,
    latency:percentile(50) / 1000,
    latency:percentile(99) / 1000,
    summary.requests,
    errors.status + errors.connect + errors.read + errors.write + errors.timeout
  ))
end
