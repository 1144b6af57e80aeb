# Generated from resource_customizations/ by `make generate`. Patch with it; do not apply it.
apiVersion: v1
kind: ConfigMap
metadata:
  name: argocd-cm
data:
  resource.customizations.health.dogma.dev_Candidate: |
    local status = obj.status or {}
    if status.observedGeneration ~= obj.metadata.generation then
      return { status = "Progressing", message = "Waiting for the operator." }
    end

    -- Rejected and Withdrawn are Healthy: the gates or the rollback did their job.
    local health = {
      Promoted = "Healthy",
      Rejected = "Healthy",
      Withdrawn = "Healthy",
      Held = "Suspended",
      Failed = "Degraded",
    }
    local result = { status = health[status.phase] or "Progressing", message = status.phase .. ": " .. status.message }
    for _, condition in ipairs(status.conditions or {}) do
      if condition.type == "Stalled" and condition.status == "True" then
        result.status = "Degraded"
      end
    end
    return result
  resource.customizations.health.dogma.dev_Corpus: |
    local status = obj.status or {}
    if status.observedGeneration ~= obj.metadata.generation then
      return { status = "Progressing", message = "Waiting for the operator." }
    end

    -- Building is Progressing, so that a later sync wave finds its data. A routine check is no news.
    local health = {
      Ready = "Healthy",
      Checking = "Healthy",
      Suspended = "Suspended",
      Stalled = "Degraded",
    }
    return { status = health[status.phase] or "Progressing", message = status.message }
  resource.customizations.health.dogma.dev_Cycle: |
    local status = obj.status or {}
    if status.observedGeneration ~= obj.metadata.generation then
      return { status = "Progressing", message = "Waiting for the operator." }
    end

    -- Running is Healthy: training may take days, and a sync must not wait for it.
    local health = {
      Running = "Healthy",
      Scheduled = "Healthy",
      Complete = "Healthy",
      Suspended = "Suspended",
      Stalled = "Degraded",
    }
    return { status = health[status.phase] or "Progressing", message = status.message }
  resource.customizations.health.dogma.dev_LivePointer: |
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
  resource.customizations.actions.dogma.dev_LivePointer: |
    discovery.lua: |
      local status = obj.status or {}
      local held = status.held or {}
      local pinned = status.pinned == true
      local phase = (status.watch or {}).phase
      local asks = phase == "Inconclusive" or phase == "Failed"
      local watched = asks or phase == "Waiting" or phase == "Watching"

      return {
        rollback = {
          disabled = pinned or status.previous == nil,
          displayName = status.previous and ("Roll back to " .. status.previous.candidate) or "Roll back",
          iconClass = "fa fa-fw fa-undo",
        },
        release = {
          disabled = not (pinned or asks),
          displayName = asks and "End the watch" or "Release the pin",
          iconClass = "fa fa-fw fa-play",
        },
        approve = {
          disabled = pinned or watched or #held == 0,
          displayName = #held == 1 and ("Approve " .. held[1].candidate) or "Approve",
          iconClass = "fa fa-fw fa-check",
          params = #held > 1 and { { name = "candidate" } } or nil,
        },
      }
    definitions:
    - name: approve
      action.lua: |
        local status = obj.status or {}
        local held = status.held or {}
        if status.pinned then
          error("A rollback pins the live model. Release it, then approve.", 0)
        end
        for _, condition in ipairs(status.conditions or {}) do
          if condition.type == "Watching" and condition.status == "True" then
            error("The live model is still being watched. Wait or release it, then approve.", 0)
          end
        end
        if #held == 0 then
          error("No candidate awaits approval.", 0)
        end

        -- Among several it never chooses: the best may have changed since the user looked.
        local wanted = (actionParams or {}).candidate or (#held == 1 and held[1].candidate)
        local names = {}
        for _, model in ipairs(held) do
          if model.candidate == wanted then
            obj.spec.request = { action = "approve", revision = status.revision, candidate = wanted }
            return obj
          end
          table.insert(names, model.candidate)
        end
        error("Give one of these as `candidate`, or to `kubectl dogma approve`: " .. table.concat(names, ", ") .. ".", 0)
    - name: release
      action.lua: |
        local status = obj.status or {}
        local phase = (status.watch or {}).phase
        -- Not a watch that goes well: a double click would end that of the model that the first click let through.
        if not (status.pinned or phase == "Inconclusive" or phase == "Failed") then
          error("No rollback pins the live model and no watch asks for a person, so there is nothing to release.", 0)
        end

        obj.spec.request = { action = "release", revision = status.revision }
        return obj
    - name: rollback
      action.lua: |
        local status = obj.status or {}
        -- Each run reads the revision anew, so without this a double click would withdraw two models.
        if status.pinned then
          error("It is already rolled back. To go back further, use `kubectl dogma rollback`.", 0)
        end
        if status.previous == nil then
          error("There is no previous model to roll back to.", 0)
        end

        obj.spec.request = { action = "rollback", revision = status.revision }
        return obj
