/* The mailbox of src/mailbox/mailbox.c, with the notifications and moves of src/worker/notify.c.
 *
 * One sender sends numbered messages to one receiver. Both move between two workers at any time.
 * Each message must be handled once, in order, and none may be left when all have come to rest.
 * What happens under the cell's lock is one atomic step.
 *
 * BUG 1: the owner appends although the inbox has mail.
 * BUG 2: the sender moves while its messages are still in the outbox.
 * BUG 3: a notification for a cell that has moved is dropped.
 * BUG 4: a cell goes idle without a last look at its flag. */
#define MESSAGES 4
#define MOVES 3
#define NOBODY 2

chan mailbox = [MESSAGES] of { byte };
chan inbox = [MESSAGES] of { byte };
chan outbox[2] = [MESSAGES] of { byte };
bool outbox_open[2];

byte owner = 1;
bool has_mail;
byte notified_at = NOBODY;
bool queued[2];
bool running[2];

byte sender_at, sent, handled, moves;

inline notify() {
    if
    :: notified_at == NOBODY -> notified_at = owner
    :: else
    fi
}

inline pour(from, to) {
    do
    :: nempty(from) -> from ? n; to ! n
    :: empty(from) -> n = 0; break
    od
}

inline collect() {
    pour(inbox, mailbox);
    has_mail = false
}

inline schedule() {
    queued[me] = !running[me]
}

/* The end of enqueue_unlock. */
inline announce() {
    if
    :: owner == me -> collect(); schedule()
    :: owner != me && !has_mail -> has_mail = true; notify()
    :: else
    fi
}

inline flush() {
    atomic {
        outbox_open[me] = false;
        if
        :: nempty(outbox[me]) -> pour(outbox[me], inbox); announce()
        :: empty(outbox[me])
        fi
    }
}

inline send() {
    sent++;
    if
    :: outbox_open[me] -> outbox[me] ! sent
    :: else ->
        if
        :: owner == me && (!has_mail || BUG == 1) -> mailbox ! sent; schedule()
        :: else -> atomic { inbox ! sent; announce(); outbox_open[me] = owner != me }
        fi
    fi
}

inline answer() {
    flush();
    atomic {
        notified_at = NOBODY;
        if
        :: owner != me && has_mail && BUG != 3 -> notify()
        :: owner == me && has_mail ->
            if
            :: !queued[me] && !running[me] -> collect()
            :: else
            fi;
            schedule()
        :: else
        fi
    }
}

/* One turn, or one step that finds none. */
inline run_receiver() {
    queued[me] = false;
    running[me] = true;
    assert(owner == me && !running[1 - me]);
    if
    :: len(mailbox) > 0 -> mailbox ? n; handled++; assert(n == handled); n = 0
    :: len(mailbox) == 0 && has_mail -> flush(); atomic { collect() }
    :: else
    fi;
    queued[me] = len(mailbox) > 0 || (has_mail && BUG != 4);
    running[me] = false
}

active [2] proctype worker() {
    byte me = _pid, n;
end:
    do
    :: sender_at == me && sent < MESSAGES -> send()
    :: outbox_open[me] -> flush()
    :: notified_at == me -> answer()
    :: queued[me] -> run_receiver()
    :: atomic { sender_at == me && sent < MESSAGES && moves < MOVES -> moves++ };
        if
        :: BUG != 2 -> flush()
        :: else
        fi;
        sender_at = 1 - me
    :: atomic { owner == me && sent < MESSAGES && moves < MOVES -> moves++ };
        flush();
        atomic { queued[me] = false; owner = 1 - me; has_mail = true; notify() }
    od
}

active proctype observer() {
    timeout -> assert(handled == MESSAGES)
}
