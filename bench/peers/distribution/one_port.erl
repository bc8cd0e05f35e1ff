%% In place of epmd, so that none is started or asked: the one node that listens is at -port.
-module(one_port).
-export([start_link/0, register_node/3, listen_port_please/2, port_please/2, address_please/3]).

start_link() -> ignore.
register_node(_Name, _Port, _Family) -> {ok, 1}.
listen_port_please(_Name, _Host) -> {ok, port()}.
port_please(_Name, _Host) -> {port, port(), 6}.
address_please(_Name, _Host, _Family) -> {ok, {127, 0, 0, 1}}.

port() ->
    {ok, [[Text]]} = init:get_argument(port),
    list_to_integer(Text).
