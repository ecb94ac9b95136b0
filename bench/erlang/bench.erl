%% The workloads on Erlang: plain processes, without OTP behaviours on the message path.
%% workloads.py defines the workloads, and runtimes.py the command line.
-module(bench).
-export([main/1, idler/2, check_sum/2, nanoseconds/0, sum_up_to/1, tally/2]).

-define(RING_ACTORS, 1000).
-define(FAN_IN_SENDERS, 100).
-define(SKYNET_BRANCHING, 10).
-define(IDLE_BATCH, 100).

%% Keeps a long mailbox out of the garbage collector's way.
-define(LONG_MAILBOX, [{message_queue_data, off_heap}]).

workloads() ->
    (crowds:workloads())#{
        "count" => fun count/1,
        "count-all" => fun count/1,
        "ping-pong" => fun(Hops) -> ring(2, Hops) end,
        "ring" => fun(Hops) -> ring(?RING_ACTORS, Hops) end,
        "fan-in" => fun fan_in/1,
        "skynet" => fun skynet/1,
        "idle-memory" => fun idle_memory/1,
        "timers" => fun timers/1,
        "timer-lateness" => fun timer_lateness/1
    }.

main([Name, SizeText]) ->
    case {workloads(), string:to_integer(SizeText)} of
        {#{Name := Workload}, {Size, ""}} when Size > 0 ->
            try Workload(Size) of
                Result ->
                    io:format("~f~n", [float(Result)]),
                    halt(0)
            catch
                error:Reason -> fail(1, "~s: ~p", [Name, Reason])
            end;
        {#{Name := _}, _} ->
            main([]);
        _ ->
            fail(3, "no such workload: ~s", [Name])
    end;
main(_) ->
    fail(2, "usage: erl -run bench main <workload> <size>", []).

fail(Status, Format, Arguments) ->
    io:format(standard_error, Format ++ "~n", Arguments),
    halt(Status).

%% Messages

count(Messages) ->
    Counter = spawn_counter(Messages),
    Start = nanoseconds(),
    send_values(Counter, 1, Messages, 1),
    await_total(sum_up_to(Messages)),
    (nanoseconds() - Start) / Messages.

fan_in(Messages) ->
    Counter = spawn_counter(Messages),
    Start = nanoseconds(),
    [
        spawn(fun() -> send_values(Counter, First, Messages, ?FAN_IN_SENDERS) end)
     || First <- lists:seq(1, ?FAN_IN_SENDERS)
    ],
    await_total(sum_up_to(Messages)),
    (nanoseconds() - Start) / Messages.

spawn_counter(Values) ->
    Main = self(),
    spawn_opt(fun() -> Main ! {total, tally(Values, 0)} end, ?LONG_MAILBOX).

send_values(_, Value, Last, _) when Value > Last ->
    ok;
send_values(Counter, Value, Last, Step) ->
    Counter ! Value,
    send_values(Counter, Value + Step, Last, Step).

tally(0, Sum) ->
    Sum;
tally(Missing, Sum) ->
    receive
        Value -> tally(Missing - 1, Sum + Value)
    end.

ring(Actors, Hops) ->
    Main = self(),
    [First | Rest] =
        Nodes = [spawn(fun() -> ring_node(Number, Main) end) || Number <- lists:seq(1, Actors)],
    [Node ! {next, Next} || {Node, Next} <- lists:zip(Nodes, Rest ++ [First])],
    check_sum(tally(Actors, 0), sum_up_to(Actors)),
    Start = nanoseconds(),
    First ! {Hops, 0},
    await_total(Hops div Actors * sum_up_to(Actors) + sum_up_to(Hops rem Actors)),
    (nanoseconds() - Start) / Hops.

ring_node(Number, Main) ->
    receive
        {next, Next} ->
            Main ! Number,
            pass_tokens(Number, Next, Main)
    end.

pass_tokens(Number, Next, Main) ->
    receive
        {1, Sum} -> Main ! {total, Sum + Number};
        {HopsLeft, Sum} -> Next ! {HopsLeft - 1, Sum + Number}
    end,
    pass_tokens(Number, Next, Main).

%% Spawning

skynet(Leaves) ->
    Main = self(),
    Start = nanoseconds(),
    spawn(fun() -> Main ! {total, skynet_sum(1, Leaves)} end),
    await_total(sum_up_to(Leaves)),
    (nanoseconds() - Start) / 1.0e6.

skynet_sum(First, 1) ->
    First;
skynet_sum(First, Leaves) ->
    Parent = self(),
    Parts = min(Leaves, ?SKYNET_BRANCHING),
    SpawnChild = fun(Part) ->
        Begin = Leaves * Part div Parts,
        End = Leaves * (Part + 1) div Parts,
        spawn(fun() -> Parent ! skynet_sum(First + Begin, End - Begin) end)
    end,
    lists:foreach(SpawnChild, lists:seq(0, Parts - 1)),
    tally(Parts, 0).

%% Waiting after each batch keeps a backlog of messages out of the figure. One more batch goes
%% before the baseline, to keep the runtime's start-up out too.
idle_memory(Actors) ->
    Total = ?IDLE_BATCH + Actors,
    WarmUp = spawn_idlers(1, ?IDLE_BATCH, []),
    Baseline = resident_bytes(),
    Idlers = spawn_idlers(?IDLE_BATCH + 1, Total, WarmUp),
    garbage_collect(),
    Growth = resident_bytes() - Baseline,
    %% A second greeting shows that all of them were still alive.
    check_sum(greet(Idlers), sum_up_to(Total)),
    Growth / Actors.

spawn_idlers(First, Last, Idlers) when First > Last ->
    Idlers;
spawn_idlers(First, Last, Idlers) ->
    Numbers = lists:seq(First, min(First + ?IDLE_BATCH - 1, Last)),
    Batch = [spawn(?MODULE, idler, [Number, self()]) || Number <- Numbers],
    check_sum(greet(Batch), lists:sum(Numbers)),
    spawn_idlers(First + ?IDLE_BATCH, Last, Batch ++ Idlers).

greet(Idlers) ->
    [Idler ! greet || Idler <- Idlers],
    tally(length(Idlers), 0).

%% Hibernating shrinks the heap to fit, and is how Erlang programs keep many idle processes.
idler(Number, Main) ->
    receive
        greet -> Main ! Number
    end,
    erlang:hibernate(?MODULE, idler, [Number, Main]).

%% Timers

timers(Timers) ->
    process_flag(message_queue_data, off_heap),
    Start = cpu_nanoseconds(),
    start_timers(1, Timers, fun(Timer, _) -> Timer end),
    check_sum(tally(Timers, 0), sum_up_to(Timers)),
    (cpu_nanoseconds() - Start) / Timers.

timer_lateness(Timers) ->
    start_timers(1, Timers, fun(Timer, Delay) -> {Timer, nanoseconds() + Delay * 1000000} end),
    Fired = [
        receive
            {Timer, Due} -> {Timer, nanoseconds() - Due}
        end
     || _ <- lists:seq(1, Timers)
    ],
    {Numbers, Lateness} = lists:unzip(Fired),
    check_sum(lists:sum(Numbers), sum_up_to(Timers)),
    lists:min(Lateness) >= 0 orelse error(timer_fired_early),
    lists:nth(Timers * 99 div 100 + 1, lists:sort(Lateness)) / 1000.

start_timers(Timer, Last, _) when Timer > Last ->
    ok;
start_timers(Timer, Last, MakeMessage) ->
    Delay = timer_delay(Timer),
    erlang:send_after(Delay, self(), MakeMessage(Timer, Delay)),
    start_timers(Timer + 1, Last, MakeMessage).

%% In milliseconds, the same as timerDelay in cpp/harness.hpp.
timer_delay(Timer) -> 100 + Timer * 617 rem 1000.

%% Checks and measurements

sum_up_to(Last) -> Last * (Last + 1) div 2.

await_total(Expected) ->
    receive
        {total, Sum} -> check_sum(Sum, Expected)
    end.

check_sum(Expected, Expected) -> ok;
check_sum(Actual, Expected) -> error({wrong_sum, Actual, expected, Expected}).

nanoseconds() -> erlang:monotonic_time(nanosecond).

%% statistics(runtime) leaves out the time spent in the kernel. These fields count hundredths of
%% a second.
cpu_nanoseconds() ->
    {ok, Stat} = file:read_file("/proc/self/stat"),
    [_, AfterName] = string:split(Stat, ") ", trailing),
    [User, System | _] = lists:nthtail(11, string:lexemes(AfterName, " ")),
    (binary_to_integer(User) + binary_to_integer(System)) * 10000000.

resident_bytes() ->
    {ok, Status} = file:read_file("/proc/self/status"),
    {match, [Kibibytes]} = re:run(Status, "VmRSS:\\s*(\\d+)", [{capture, [1], binary}]),
    binary_to_integer(Kibibytes) * 1024.
