%% The counting workload between two Erlang nodes, by the method of ../erlang/bench.erl.
-module(remote).
-export([serve/0, drive/1, sum/3]).

%% Runs until its standard input ends.
serve() ->
    io:format("ready~n"),
    io:get_line(""),
    halt().

drive([Node, Count, Method]) ->
    Round = fun() -> count(list_to_atom(Node), list_to_integer(Count)) end,
    First = Round(),
    Rate = case Method of
               "once" -> First;
               "median" -> median(Round, erlang:monotonic_time(millisecond) + 1000, [])
           end,
    io:format("~b~n", [round(Rate)]),
    halt().

median(Round, Deadline, Earlier) ->
    Rates = [Round() | Earlier],
    case erlang:monotonic_time(millisecond) < Deadline of
        true -> median(Round, Deadline, Rates);
        false -> lists:nth(length(Rates) div 2 + 1, lists:sort(Rates))
    end.

count(Node, Count) ->
    pong = net_adm:ping(Node),
    Summer = spawn_opt(Node, ?MODULE, sum, [self(), Count, 0], [link, {message_queue_data, off_heap}]),
    Start = erlang:monotonic_time(nanosecond),
    produce(Summer, Count),
    Checksum = Count * (Count + 1) div 2,
    receive {sum, Sum} -> Checksum = Sum end,
    Count * 1.0e9 / (erlang:monotonic_time(nanosecond) - Start).

produce(_, 0) -> ok;
produce(Summer, N) -> Summer ! N, produce(Summer, N - 1).

sum(Driver, 0, Sum) -> Driver ! {sum, Sum};
sum(Driver, Left, Sum) -> receive N -> sum(Driver, Left - 1, Sum + N) end.
