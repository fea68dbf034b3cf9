-- Sends the body in the file named after `--`, if there is one, and ends with a line of JSON.

function init(args)
  if args[1] then
    wrk.method = "POST"
    wrk.body = io.open(args[1], "rb"):read("*a")
    wrk.headers["Content-Type"] = "application/json"
  end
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
