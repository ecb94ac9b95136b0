%% The workloads with many processes at work at once, as in cpp/crowds.hpp.
-module(crowds).
-export([workloads/0]).

-import(bench, [check_sum/2, nanoseconds/0, sum_up_to/1, tally/2]).

-define(PLACES, 257).
-define(MEMBERS, 120).
-define(CREATURES, 100).
-define(SEATS, 20).
%% Producers, and consumers.
-define(EACH, 40).
-define(CAPACITY, 50).

workloads() ->
    #{
        "walk-1" => fun(Size) -> random_walk(1, Size) end,
        "walk-100" => fun(Size) -> random_walk(100, Size) end,
        "big" => fun big/1,
        "chameneos" => fun chameneos/1,
        "philosophers" => fun philosophers/1,
        "bounded-buffer" => fun bounded_buffer/1,
        "kilobytes" => fun kilobytes/1
    }.

%% Times Begin(), and the reports that follow it.
time_each(Operations, Begin, Reports, Expected) ->
    Start = nanoseconds(),
    Begin(),
    check_sum(tally(Reports, 0), Expected),
    (nanoseconds() - Start) / Operations.

%% Each process runs Body(Seed, All), where All is a tuple of them.
spawn_crowd(Count, Body) ->
    Join = fun(Seed) ->
        receive
            {crowd, All} -> Body(Seed, All)
        end
    end,
    Crowd = [spawn(fun() -> Join(Seed) end) || Seed <- lists:seq(0, Count - 1)],
    [Process ! {crowd, list_to_tuple(Crowd)} || Process <- Crowd],
    Crowd.

send_at_random(Dice, All, Message) ->
    Next = (Dice * 1664525 + 1013904223) band 16#FFFFFFFF,
    element((Next * tuple_size(All)) bsr 32 + 1, All) ! Message,
    Next.

random_walk(Walkers, Size) ->
    Main = self(),
    Places = spawn_crowd(?PLACES, fun(Seed, All) -> place(Seed, All, Main) end),
    Hops = max(1, Size div Walkers),
    Name = binary:copy(<<"w">>, 40),
    Begin = fun() -> [Place ! {Name, Hops, 0} || Place <- lists:sublist(Places, Walkers)] end,
    time_each(Walkers * Hops, Begin, Walkers, Walkers * Hops * byte_size(Name)).

place(Dice, All, Main) ->
    receive
        {Name, 1, Sum} ->
            Main ! Sum + byte_size(Name),
            place(Dice, All, Main);
        {Name, Left, Sum} ->
            place(send_at_random(Dice, All, {Name, Left - 1, Sum + byte_size(Name)}), All, Main)
    end.

big(Size) ->
    Main = self(),
    Members = spawn_crowd(?MEMBERS, fun(Seed, All) -> member(Seed, All, Main, 0) end),
    Pings = max(1, Size div (2 * ?MEMBERS)),
    Begin = fun() -> [Member ! {start, Pings} || Member <- Members] end,
    time_each(2 * ?MEMBERS * Pings, Begin, ?MEMBERS, ?MEMBERS * sum_up_to(Pings)).

member(Dice, All, Main, Sum) ->
    receive
        {start, Pings} ->
            member(send_at_random(Dice, All, {ping, self(), Pings}), All, Main, Sum);
        {ping, From, Left} ->
            From ! {pong, Left},
            member(Dice, All, Main, Sum);
        {pong, 1} ->
            Main ! Sum + 1,
            member(Dice, All, Main, Sum);
        {pong, Left} ->
            member(send_at_random(Dice, All, {ping, self(), Left - 1}), All, Main, Sum + Left)
    end.

chameneos(Meetings) ->
    Main = self(),
    Mall = spawn(fun() -> mall(Meetings, none, Main) end),
    Begin = fun() ->
        [spawn(fun() -> creature(N rem 3, 0, Mall) end) || N <- lists:seq(1, ?CREATURES)]
    end,
    time_each(Meetings, Begin, ?CREATURES, 2 * Meetings).

creature(Colour, Meetings, Mall) ->
    Mall ! {self(), Colour, Meetings},
    receive
        {meet, Other, OtherColour} ->
            Third = (6 - Colour - OtherColour) rem 3,
            Other ! {change, Third},
            creature(Third, Meetings + 1, Mall);
        {change, New} ->
            creature(New, Meetings + 1, Mall)
    end.

mall(Left, Waiting, Main) ->
    receive
        {_, _, Meetings} when Left =:= 0 ->
            Main ! Meetings,
            mall(0, none, Main);
        {Creature, _, _} when Waiting =:= none ->
            mall(Left, Creature, Main);
        {Creature, Colour, _} ->
            Waiting ! {meet, Creature, Colour},
            mall(Left - 1, none, Main)
    end.

philosophers(Size) ->
    Main = self(),
    Meals = max(1, Size div ?SEATS),
    Waiter = spawn(fun() -> Main ! waiter(?SEATS * Meals, 0, 0) end),
    Forks = [(1 bsl (Seat - 1)) bor (1 bsl (Seat rem ?SEATS)) || Seat <- lists:seq(1, ?SEATS)],
    Begin = fun() -> [spawn(fun() -> philosopher(Meals, Pair, Waiter) end) || Pair <- Forks] end,
    time_each(?SEATS * Meals, Begin, 1, ?SEATS * sum_up_to(Meals)).

philosopher(0, _, _) ->
    ok;
philosopher(Left, Pair, Waiter) ->
    Waiter ! {lend, self(), Pair},
    receive
        eat ->
            Waiter ! {take_back, Pair, Left},
            philosopher(Left - 1, Pair, Waiter);
        denied ->
            philosopher(Left, Pair, Waiter)
    end.

waiter(0, _, Sum) ->
    Sum;
waiter(Missing, Lent, Sum) ->
    receive
        {lend, Guest, Pair} when Lent band Pair =:= 0 ->
            Guest ! eat,
            waiter(Missing, Lent bor Pair, Sum);
        {lend, Guest, _} ->
            Guest ! denied,
            waiter(Missing, Lent, Sum);
        {take_back, Pair, Meal} ->
            waiter(Missing - 1, Lent bxor Pair, Sum + Meal)
    end.

bounded_buffer(Size) ->
    Main = self(),
    Items = max(1, Size div ?EACH),
    Idle = queue:from_list([spawn(fun consumer/0) || _ <- lists:seq(1, ?EACH)]),
    Manager = spawn(fun() -> Main ! manager(?EACH * Items, 0, [], Idle, queue:new()) end),
    Begin = fun() -> [spawn(fun() -> producer(Items, Manager) end) || _ <- lists:seq(1, ?EACH)] end,
    time_each(?EACH * Items, Begin, 1, ?EACH * sum_up_to(Items)).

producer(0, _) ->
    ok;
producer(Left, Manager) ->
    Manager ! {put, self(), Left},
    receive
        produce -> producer(Left - 1, Manager)
    end.

consumer() ->
    receive
        {Manager, Item} -> Manager ! {consumed, self(), Item}
    end,
    consumer().

manager(0, Sum, _, _, _) ->
    Sum;
manager(Missing, Sum, Buffer, Idle, Held) ->
    receive
        {put, Producer, Item} ->
            {NewBuffer, NewIdle} = offer(Item, Buffer, queue:out(Idle)),
            manager(Missing, Sum, NewBuffer, NewIdle, admit(Producer, NewBuffer, Held));
        {consumed, Consumer, Item} ->
            {NewBuffer, NewIdle} = refill(Consumer, Buffer, Idle),
            manager(Missing - 1, Sum + Item, NewBuffer, NewIdle, release(queue:out(Held)))
    end.

offer(Item, Buffer, {empty, Idle}) ->
    {Buffer ++ [Item], Idle};
offer(Item, Buffer, {{value, Consumer}, Idle}) ->
    Consumer ! {self(), Item},
    {Buffer, Idle}.

refill(Consumer, [], Idle) ->
    {[], queue:in(Consumer, Idle)};
refill(Consumer, [Item | Buffer], Idle) ->
    Consumer ! {self(), Item},
    {Buffer, Idle}.

admit(Producer, Buffer, Held) when length(Buffer) >= ?CAPACITY - ?EACH ->
    queue:in(Producer, Held);
admit(Producer, _, Held) ->
    Producer ! produce,
    Held.

release({empty, Held}) ->
    Held;
release({{value, Producer}, Held}) ->
    Producer ! produce,
    Held.

kilobytes(Messages) ->
    Main = self(),
    Reader = spawn_opt(fun() -> Main ! read(Messages, 0) end, [{message_queue_data, off_heap}]),
    time_each(Messages, fun() -> write(Messages, Reader) end, 1, 2 * sum_up_to(Messages)).

write(0, _) ->
    ok;
write(Value, Reader) ->
    Reader ! <<Value:64, 0:(126 * 64), Value:64>>,
    write(Value - 1, Reader).

read(0, Sum) ->
    Sum;
read(Missing, Sum) ->
    receive
        <<First:64, _:(126 * 64), Last:64>> -> read(Missing - 1, Sum + First + Last)
    end.
