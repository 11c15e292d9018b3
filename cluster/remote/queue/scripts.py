"""What Redis does to the queue in one step, in Lua. `lanes.py` describes the keys.

All but an ordinary submission may run when Redis's memory is full, since they are what empties it.
Times are milliseconds on Redis's clock, so that no two machines' clocks are ever compared.
"""

_WHEN_FULL_TOO = "#!lua flags=allow-oom\n"
_COMMON = """
local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)
local function request(ticket) return 'irisgrid:request:' .. ticket end
local function answer(ticket) return 'irisgrid:answer:' .. ticket end
local function queue(lane) return 'irisgrid:lane:' .. lane end
local function count(kind, caller, change)
  redis.call('HINCRBY', 'irisgrid:counts', kind, change)
  if redis.call('HINCRBY', 'irisgrid:counts', kind .. ':' .. caller, change) <= 0 then
    redis.call('HDEL', 'irisgrid:counts', kind .. ':' .. caller)
  end
end
"""

#: It returns nothing if the request is accepted, now or earlier, or else the counts against it.
SUBMIT = (
    _COMMON
    + """
local ticket, message, kind, caller, timeout, channel = unpack(ARGV)
if redis.call('EXISTS', request(ticket), answer(ticket)) > 0 then return false end
local counts = redis.call('HMGET', 'irisgrid:counts', kind, kind .. ':' .. caller)
local all, own = tonumber(counts[1]) or 0, tonumber(counts[2]) or 0
local limit = caller ~= '' and tonumber(redis.call('GET', 'irisgrid:limit'))
if limit and own >= limit - all then return {own, all, limit} end
local lane = kind == 'writes' and kind or 'reads:' .. caller
redis.call('HSET', request(ticket), 'message', message, 'kind', kind, 'caller', caller,
  'lane', lane, 'deadline', now + timeout, 'due', 0, 'deliveries', 0)
redis.call('ZADD', queue(lane), redis.call('HINCRBY', 'irisgrid:counts', 'ever', 1), ticket)
redis.call('ZADD', 'irisgrid:lanes', 'NX', 0, lane)
count(kind, caller, 1)
redis.call('PUBLISH', channel, '')
return false
"""
)
SUBMIT_URGENT = _WHEN_FULL_TOO + SUBMIT

#: `held` counts what the scheduler has of each lane. Lanes that were served longest ago go first.
TAKE = (
    _WHEN_FULL_TOO
    + _COMMON
    + """
local scheduler, lease, held = ARGV[1], ARGV[2], cjson.decode(ARGV[3])
local concurrency, room, writes_at_once = tonumber(ARGV[4]), tonumber(ARGV[5]), ARGV[6]
local taken = {}
local function is_due(ticket) return tonumber(redis.call('HGET', request(ticket), 'due')) <= now end
local function take(lane, ticket, attempts)
  local key = request(ticket)
  redis.call('HSET', key, 'due', now + lease, 'holder', scheduler)
  redis.call('ZADD', 'irisgrid:lanes', now, lane)
  local delivery = redis.call('HINCRBY', key, 'deliveries', attempts)
  local fields = redis.call('HMGET', key, 'message', 'deadline')
  taken[#taken + 1] = {ticket, lane, fields[1], delivery, fields[2] - now}
end
local writes = redis.call('ZRANGE', queue('writes'), 0, writes_at_once - 1)
if writes[1] and not held['writes'] and is_due(writes[1]) then
  for place, ticket in ipairs(writes) do take('writes', ticket, place == 1 and 1 or 0) end
end
local lanes = redis.call('ZRANGE', 'irisgrid:lanes', 0, -1)
local share = math.max(1, math.floor(concurrency / math.max(1, #lanes - (writes[1] and 1 or 0))))
for _, lane in ipairs(lanes) do
  local wanted = lane == 'writes' and 0 or math.min(room, share - (held[lane] or 0))
  for _, ticket in ipairs(wanted > 0 and redis.call('ZRANGE', queue(lane), 0, -1) or {}) do
    if wanted == 0 then break end
    if is_due(ticket) then
      take(lane, ticket, 1)
      wanted, room = wanted - 1, room - 1
    end
  end
end
return taken
"""
)

#: Make a scheduler's requests due later. It returns those that are no longer the scheduler's.
POSTPONE = (
    _WHEN_FULL_TOO
    + _COMMON
    + """
local scheduler, delay, forgive, lost = ARGV[1], ARGV[2], ARGV[3] == 'forgive', {}
for _, ticket in ipairs({unpack(ARGV, 4)}) do
  if redis.call('HGET', request(ticket), 'holder') ~= scheduler then
    lost[#lost + 1] = ticket
  else
    redis.call('HSET', request(ticket), 'due', now + delay)
    if forgive then redis.call('HSET', request(ticket), 'deliveries', 0) end
  end
end
return lost
"""
)

#: A request leaves only together with its answer, so a crash loses none. The first answer stands.
FINISH = (
    _WHEN_FULL_TOO
    + _COMMON
    + """
local ticket, reply, lifetime, id, failure, kept = unpack(ARGV)
local kind, caller, lane = unpack(redis.call('HMGET', request(ticket), 'kind', 'caller', 'lane'))
if not lane then return false end
redis.call('DEL', request(ticket))
redis.call('ZREM', queue(lane), ticket)
if redis.call('EXISTS', queue(lane)) == 0 then redis.call('ZREM', 'irisgrid:lanes', lane) end
count(kind, caller, -1)
redis.call('RPUSH', answer(ticket), reply)
redis.call('EXPIRE', answer(ticket), lifetime)
if failure ~= '' then
  redis.call('XADD', 'irisgrid:dead', 'MAXLEN', '~', kept, '*', 'id', id, 'reason', failure)
end
return true
"""
)

LOOK_UP = (
    "#!lua flags=no-writes\n"
    + _COMMON
    + "return {redis.call('EXISTS', request(ARGV[1])), redis.call('LINDEX', answer(ARGV[1]), 0)}"
)

#: Any one command.
WHEN_FULL_TOO = _WHEN_FULL_TOO + "return redis.call(unpack(ARGV))"


#: Set a key if it has the expected value, or none. It returns the value that it then has.
REPLACE = (
    _WHEN_FULL_TOO
    + """
if (redis.call('GET', KEYS[1]) or ARGV[1]) == ARGV[1] then redis.call('SET', KEYS[1], ARGV[2]) end
return redis.call('GET', KEYS[1])
"""
)
