local status = obj.status or {}
if status.observedGeneration ~= obj.metadata.generation then
  return { status = "Progressing", message = "Waiting for the operator." }
end

local holds, undelivered = {}, {}
for _, condition in ipairs(status.conditions or {}) do
  if condition.status == "True" then
    holds[condition.type] = condition
  elseif condition.type == "Delivered" then
    undelivered = condition
  end
end

local watch = holds.Watching or {}
if undelivered.reason == "DeliveryFailed" then
  return { status = "Degraded", message = undelivered.message }
elseif watch.reason == "Failed" then
  return { status = "Degraded", message = watch.message }
end

local trouble = holds.Stalled or holds.RequestRefused or holds.Unproven
if trouble then
  local passing = trouble.reason == "Rescoring"
  return { status = passing and "Progressing" or "Degraded", message = trouble.message }
end

if undelivered.reason == "Delivering" then
  return { status = "Progressing", message = undelivered.message }
elseif watch.reason then
  return { status = watch.reason == "Inconclusive" and "Suspended" or "Progressing", message = watch.message }
end

local live = status.live and (status.live.candidate .. " is live") or "Nothing is promoted yet"
if status.pinned then
  return { status = "Suspended", message = live .. ", pinned by a rollback until it is released." }
end

local held = {}
for _, model in ipairs(status.held or {}) do
  table.insert(held, model.candidate)
end
if #held > 0 then
  return { status = "Suspended", message = live .. ". Awaiting approval: " .. table.concat(held, ", ") .. "." }
end

-- Healthy without a model too: a Cycle in a later sync wave could otherwise never start.
return { status = "Healthy", message = live .. "." }
