-- After `--` come the number of bodies (0 for a GET), their files, and any keys. Bodies and keys are
-- each used in turn. Ends with a line of JSON.

function init(args)
  local count, bodies = tonumber(args[1]), {}
  for index = 1, count do
    local file = io.open(args[1 + index], "rb")
    bodies[index] = file:read("*a")
    file:close() -- wrk cannot watch a socket with a high descriptor
    wrk.method = "POST"
    wrk.headers["Content-Type"] = "application/json"
  end
  local keys = { unpack(args, 2 + count) }
  requests = {}
  for index = 0, math.max(count, #keys, 1) - 1 do
    if #keys > 0 then
      wrk.headers["Authorization"] = "Bearer " .. keys[index % #keys + 1]
    end
    wrk.body = count > 0 and bodies[index % count + 1] or nil
    requests[index + 1] = wrk.format()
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
