# known.rb MODE... runs Ruby code whose profile is known. Tests find lines by the comments at their ends.
$stdout.sync = true

def now = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID)

def spin(seconds)
  finish = now + seconds
  while now < finish
    i = 0
    i += 1 while i < 3000
  end
end

module Farm
  class Mill
    def grind
      spin(0.0075) # grind-long
      spin(0.0025) # grind-short
    end

    def self.sift = spin(0.005) # sift
  end

  module Greeting
    def greet = spin(0.03)
    def self.wave = spin(0.03)
  end

  class Größe
    include Greeting
    @first = "NotItsName".freeze
    define_method(:made) { spin(0.03) }
    def 計算 = spin(0.03)
    alias other_name 計算

    def matches
      "abc" =~ /b/
      spin(0.03)
    end

    def nests = [1].each { [2].each { spin(0.03) } }
    def escapes = proc { spin(0.03) }

    def rescues
      raise "x"
    rescue RuntimeError
      spin(0.03)
    end
  end

  Late = Class.new do
    @first = "NotItsName".freeze
    def named = spin(0.03)
  end

  Copy = Late.dup
end

def shares(rounds = 60)
  mill = Farm::Mill.new
  rounds.times do
    mill.grind
    Farm::Mill.sift
  end
end

def descend(depth) = depth.zero? ? spin(0.03) : descend(depth - 1)
def descend_natively(depth) = depth.zero? ? spin(0.03) : [1].each_index { descend_natively(depth - 1) }
def in_thread = spin(0.03)
def in_fiber = spin(0.03)

def produce(out)
  spin(0.03)
  out << 1
end

def compare(left, right)
  spin(0.03)
  left <=> right
end

def shapes
  thing = Farm::Größe.new
  thing.greet
  Farm::Greeting.wave
  thing.made
  thing.other_name
  thing.matches
  thing.nests
  thing.escapes.call
  thing.rescues
  Farm::Late.new.named
  Farm::Copy.new.named
  Class.new { def nameless = spin(0.03) }.new.nameless
  [1, 2].sort! { |left, right| compare(left, right) }
  descend(100)
  descend_natively(20)
  descend(2000)
  Thread.new { in_thread }.join
  Fiber.new { in_fiber }.resume
  Enumerator.new { |out| produce(out) }.next
  Process.wait(fork { Farm::Mill.new.then { |mill| 3.times { mill.grind } } })
end

def call_even(thing, name) = thing.send(name)
def call_odd(thing, name) = thing.send(name)

# Each class and its code are freed before the next are made.
def churn
  (10...40).each do |number|
    eval("class Made#{number}; def made_#{number} = spin(0.006); end", TOPLEVEL_BINDING, "/made_#{number}.rb")
    send(number.odd? ? :call_odd : :call_even, Object.const_get("Made#{number}").new, "made_#{number}")
    Object.send(:remove_const, "Made#{number}")
    GC.start
  end
end

module Cells
  def fill = spin(0.004)
end

# Each Struct has a `[]` of its own, which is written in C. All share the definition of `fill`.
def churn_structs
  (10...70).each do |number|
    body = "def initialize = fill; define_method(:fill, Cells.instance_method(:fill))"
    eval("Row#{number} = Struct.new(:cell) { #{body} }; Row#{number}[]; nil", TOPLEVEL_BINDING)
    Object.send(:remove_const, "Row#{number}")
    2.times { GC.start }
  end
end

# Before 3.3 a class's name is one of its variables, and here it must be sought among many.
def crowded
  crowd = Class.new
  600.times do |number|
    Object.const_set(:Crowded, crowd) if number == 300
    crowd.instance_variable_set("@v#{number}", number)
  end
  200.times { |number| Crowded.class_eval("def step#{number} = step#{number + 1}") }
  Crowded.define_method(:step200) { spin(0.05) }
  Crowded.new.step0
end

def evaluates = eval("spin(0.03)") # evaluates

def compacts
  100.times do |number|
    Array.new(20_000) { Object.new }
    eval("class Mover#{number}; def moves = GC.compact; end; Mover#{number}", TOPLEVEL_BINDING).new.moves
  end
end

def long_code = eval("x = 0\n" * 700 + "spin(0.03)", nil, "/long.rb")

def key_of(number) = -number
def throws(number) = catch(:out) { [number].each_index { throw :out } }

# Calls that are so brief that many samples meet one half made.
def calls
  numbers = (1..200).to_a
  finish = now + 1
  while now < finish
    numbers.sort_by { |number| key_of(number) }
    numbers.each_index { |number| throws(number) }
  end
end

def hoard = $hoard = Array.new(40) { "x" * (1 << 20) }

def nap(seconds = 0.3)
  puts "ready"
  sleep seconds # nap
end

def long_nap
  idle = Array.new(20) { Thread.new { sleep } }
  Thread.pass until idle.all?(&:stop?)
  nap(60)
end

def busy
  puts "ready"
  spin(60)
end

def many_shares = shares(300)

ARGV.each { |mode| send(mode) }
