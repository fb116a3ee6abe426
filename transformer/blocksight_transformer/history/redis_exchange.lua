-- Adds a batch's unseen rows to their tallies, then sums its windows: see Store.exchange.
-- A day is one hash, so that its tallies and its identities expire together:
--   6-byte field, a tally            -> rows and blocked rows
--   2-byte field, start of identity  -> the last 4 bytes of each identity that starts so
local version, retention, entries, windows = unpack(cmsgpack.unpack(ARGV[2]))
local prefix, pack, read = ARGV[1], struct.pack, struct.unpack

local stored = redis.call('GET', KEYS[1])
if stored and stored ~= tostring(version) then
  return redis.error_reply('it has format ' .. stored .. ': upgrade blocksight, or name another store')
end
redis.call('SET', KEYS[1], version, 'EX', retention)

local function holds(packed, tail)
  local at = 0
  repeat
    at = string.find(packed, tail, at + 1, true)
  until not at or at % 4 == 1
  return at ~= nil
end

local additions = {}
for _, entry in ipairs(entries) do
  local day, identity = entry[1], pack('<I6', entry[2])
  additions[day] = additions[day] or {key = prefix .. day, totals = {}}
  local key, totals = additions[day].key, additions[day].totals
  local head, tail = string.sub(identity, 1, 2), string.sub(identity, 3)
  local packed = redis.call('HGET', key, head) or ''
  local former = pack('<I6', entry[5])
  local known = holds(packed, tail)
    or holds(redis.call('HGET', key, string.sub(former, 1, 2)) or '', string.sub(former, 3))
  if not known then
    redis.call('HSET', key, head, packed .. tail)
    for _, tally in ipairs(entry[4]) do
      local total = totals[tally] or {0, 0}
      total[1], total[2] = total[1] + 1, total[2] + (entry[3] and 1 or 0)
      totals[tally] = total
    end
  end
end
for _, addition in pairs(additions) do
  for tally, total in pairs(addition.totals) do
    local field = pack('<I6', tally)
    local rows, blocked = read('<I4I4', redis.call('HGET', addition.key, field) or '\0\0\0\0\0\0\0\0')
    redis.call('HSET', addition.key, field, pack('<I4I4', rows + total[1], blocked + total[2]))
  end
  redis.call('EXPIRE', addition.key, retention)
end

-- Windows over the same days share one HMGET a day.
local sums, groups = {}, {}
for position, window in ipairs(windows) do
  local span = window[2] * 256 + window[3]
  local group = groups[span]
  if not group then
    group = {day = window[2], days = window[3], fields = {}, sums = {}}
    groups[span] = group
  end
  sums[position] = {0, 0}
  group.fields[#group.fields + 1] = pack('<I6', window[1])
  group.sums[#group.sums + 1] = sums[position]
end
for _, group in pairs(groups) do
  for day = group.day - group.days, group.day - 1 do
    local values = redis.call('HMGET', prefix .. day, unpack(group.fields))
    for index = 1, #values do
      if values[index] then
        local sum, rows, blocked = group.sums[index], read('<I4I4', values[index])
        sum[1], sum[2] = sum[1] + rows, sum[2] + blocked
      end
    end
  end
end
return cmsgpack.pack(sums)
