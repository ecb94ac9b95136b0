# frozen_string_literal: true

require 'ffi'
require 'io/wait'

# As much of a binding as foreman.rb needs.
module Actorrt
  class Error < StandardError; end

  # The declarations, from actorrt.h.
  module C
    extend FFI::Library
    ffi_lib 'libactorrt.so.1'

    NIL, _, INT, _, STRING, _, LIST, _, HANDLE = *0..8
    FIELD_VALUE = 0
    FIELD_ANY = 4
    DELIVER_TRY = 1
    FAILED = 14

    # The start of actorrt_actor_options. Its init function is told how large the whole is.
    class ActorOptions < FFI::Struct
      layout :size, :size_t, :name, :pointer, :executor, :pointer, :rest, [:uint8, 56]
    end

    # actorrt_field.
    class Field < FFI::Struct
      layout :kind, :int, :formal, :int, :integer, :int64, :text, :pointer, :size, :size_t,
             :value, :pointer
    end

    attach_function :actorrt_last_error, [], :string
    attach_function :actorrt_retain, [:pointer], :pointer
    attach_function :actorrt_release, [:pointer], :void
    {
      actor_options_init: %i[pointer size_t], actor_create: %i[pointer pointer pointer pointer],
      actor_expose: %i[pointer string pointer pointer pointer], actor_start: %i[pointer],
      call_return: %i[pointer], call_fail: %i[pointer],
      error_create: %i[int string string pointer pointer],
      hosted_create: %i[pointer pointer pointer], hosted_run: %i[pointer],
      hosted_close: %i[pointer],
      ref_tell: %i[pointer int string pointer], ref_ask: %i[pointer string pointer pointer],
      registry_lookup: %i[string pointer], space_create: %i[pointer pointer],
      space_put: %i[pointer pointer size_t int64], space_getp: %i[pointer pointer size_t pointer],
      value_create_int: %i[int64 pointer], value_create_string: %i[pointer size_t pointer],
      value_create_handle: %i[pointer pointer], value_create_list: %i[pointer size_t pointer],
      value_kind_of: %i[pointer pointer], value_get_int: %i[pointer pointer],
      value_get_string: %i[pointer pointer pointer], value_count: %i[pointer pointer],
      value_item: %i[pointer size_t pointer], value_get_ref: %i[pointer pointer]
    }.each { |name, types| attach_function name, "actorrt_#{name}", types, :int }
    # These wait, so Ruby's other threads must be able to run meanwhile.
    attach_function :future_get, :actorrt_future_get, %i[pointer int64 pointer], :int,
                    blocking: true
    attach_function :shutdown, :actorrt_shutdown, %i[int64], :int, blocking: true
  end

  module_function

  def call(name, *arguments)
    raise Error, C.actorrt_last_error unless C.public_send(name, *arguments).zero?
  end

  # Calls a function whose last argument is its output.
  def output(type, name, *arguments)
    FFI::MemoryPointer.new(type).tap { |it| call(name, *arguments, it) }.read(type)
  end

  # The same for a handle.
  def make(name, *arguments) = own(output(:pointer, name, *arguments))

  # The garbage collector releases it.
  def own(handle) = FFI::AutoPointer.new(handle, C.method(:actorrt_release))

  def to_value(object)
    case object
    when nil then nil
    when Integer then make(:value_create_int, object)
    when String
      text = object.encode('UTF-8')
      make(:value_create_string, text, text.bytesize)
    when Array
      items = object.map { |item| to_value(item) }
      pointers = FFI::MemoryPointer.new(:pointer, items.size).write_array_of_pointer(items)
      make(:value_create_list, pointers, items.size)
    when Ref, Space then make(:value_create_handle, object.handle)
    else raise TypeError, "cannot send a #{object.class}"
    end
  end

  def from_value(value)
    case (kind = output(:int, :value_kind_of, value))
    when C::NIL then nil
    when C::INT then output(:int64, :value_get_int, value)
    when C::STRING
      text = FFI::MemoryPointer.new(:pointer)
      size = output(:size_t, :value_get_string, value, text)
      text.read_pointer.read_bytes(size).force_encoding('UTF-8')
    when C::LIST
      count = output(:size_t, :value_count, value)
      Array.new(count) { |index| from_value(make(:value_item, value, index)) }
    when C::HANDLE then Ref.new(own(C.actorrt_retain(output(:pointer, :value_get_ref, value))))
    else raise TypeError, "cannot receive a value of kind #{kind}"
    end
  end

  # An actor of any language.
  class Ref
    attr_reader :handle

    def self.lookup(name) = new(Actorrt.make(:registry_lookup, name))
    def initialize(handle) = @handle = handle

    def tell(name, *arguments)
      Actorrt.call(:ref_tell, handle, C::DELIVER_TRY, name.to_s, Actorrt.to_value(arguments))
    end

    def call(name, *arguments, timeout: 10)
      future = Actorrt.make(:ref_ask, handle, name.to_s, Actorrt.to_value(arguments))
      Actorrt.from_value(Actorrt.make(:future_get, future, (timeout * 1e9).to_i))
    end
  end

  # A tuple space. In a template, nil matches anything.
  class Space
    attr_reader :handle

    def initialize = @handle = Actorrt.make(:space_create, nil)
    def put(*tuple) = with_fields(tuple) { |*fields| Actorrt.call(:space_put, handle, *fields, 0) }

    def getp(*template)
      with_fields(template) { |*it| Actorrt.from_value(Actorrt.make(:space_getp, handle, *it)) }
    end

    private

    def with_fields(objects)
      values = objects.map { |object| Actorrt.to_value(object) }
      fields = FFI::MemoryPointer.new(C::Field, values.size)
      values.each_with_index do |value, index|
        field = C::Field.new(fields[index])
        field[:kind] = value ? C::FIELD_VALUE : C::FIELD_ANY
        field[:value] = value
      end
      yield fields, values.size
    end
  end

  # Runs Ruby's actors on the Ruby thread that calls `run_until`, so no other thread enters Ruby.
  class Loop
    def initialize
      executor = FFI::MemoryPointer.new(:pointer)
      @doorbell = IO.new(Actorrt.output(:int, :hosted_create, nil, executor), autoclose: false)
      @executor = executor.read_pointer
      # The library holds these as bare pointers, which the garbage collector does not see.
      @callbacks = []
      @ending = nil
      # It belongs to the thread that ran it last.
      Actorrt.call(:hosted_run, @executor)
    end

    # Makes an actor of `object`, whose public methods any language can then call.
    def spawn(object)
      options = C::ActorOptions.new
      Actorrt.call(:actor_options_init, options, options.size)
      options[:executor] = @executor
      actor = Actorrt.make(:actor_create, options, nil, nil)
      @callbacks << FFI::Function.new(:void, %i[pointer pointer string pointer]) do |*, name, list|
        answer { object.public_send(name, *Actorrt.from_value(list)) }
      end
      Actorrt.call(:actor_expose, actor, nil, @callbacks.last, nil, nil)
      Actorrt.call(:actor_start, actor)
      Ref.new(actor)
    end

    def run_until
      until yield
        @doorbell.wait_readable
        Actorrt.call(:hosted_run, @executor)
        raise @ending if @ending
      end
    end

    # Stops its actors. A message that is still queued would run on a worker, so run it dry first.
    def close
      Actorrt.call(:hosted_close, @executor)
      C.actorrt_release(@executor)
    end

    private

    # No exception may unwind through the library. One that ends the program is raised again later.
    def answer
      Actorrt.call(:call_return, Actorrt.to_value(yield))
    rescue SystemExit, SignalException => e
      @ending = e
    rescue Exception => e # rubocop:disable Lint/RescueException
      message = e.message.gsub("\0") { '\\0' }
      Actorrt.call(:call_fail, Actorrt.make(:error_create, C::FAILED, e.class.name, message, nil))
    end
  end
end
