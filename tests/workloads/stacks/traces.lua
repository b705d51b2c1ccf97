-- Traces that spill, leave by side exits and call C, in the main thread and in a coroutine.
local function work(seconds)
  local stop, sum = os.clock() + seconds, 0
  while os.clock() < stop do
    for i = 1, 200000 do
      sum = i % 3 == 0 and sum + math.sin(i) or sum * 0.5 + i % 7
    end
  end
  return sum
end

work(0.15)
coroutine.wrap(function()
  work(0.15)
  -- Samples that fprofd finishes later need both threads' states.
  print()
  io.flush()
  io.read()
end)()
