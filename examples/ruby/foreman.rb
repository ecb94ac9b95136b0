# frozen_string_literal: true

# A Ruby actor hands out jobs through a tuple space, and a C++ actor does them.
#
#   LD_LIBRARY_PATH=build/dev/lib ruby examples/ruby/foreman.rb build/dev/examples/libsquarer.so

require_relative 'actorrt'

# Its methods run one at a time, on the thread that runs its loop.
class Foreman
  attr_accessor :me
  attr_reader :left

  def initialize(count)
    @jobs = Actorrt::Space.new
    @left = count
  end

  def hand_out
    (1..@left).each { |number| @jobs.put('job', number) }
    puts "C++ did #{Actorrt::Ref.lookup('squarer').call(:work, @jobs, me)} jobs"
  end

  def collect(number)
    _, _, square = @jobs.getp('square', number, nil)
    puts "#{number} squared is #{square}, on the main thread: #{Thread.current == Thread.main}"
    @left -= 1
  end
end

FFI::DynamicLibrary.open(ARGV.fetch(0), FFI::DynamicLibrary::RTLD_NOW)

event_loop = Actorrt::Loop.new
foreman = Foreman.new(3)
foreman.me = event_loop.spawn(foreman)
foreman.me.tell(:hand_out)
event_loop.run_until { foreman.left.zero? }
event_loop.close
Actorrt.call(:shutdown, 5_000_000_000)
