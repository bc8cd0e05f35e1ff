/* What follows the failure of an entity: the verdict, quarantine, backoff and parking, all as one
 * change that takes the place of the failed one.
 *
 * A head's `troubles` are the latest failure, the id of the process that saw it, and the budgets.
 * They are stored so that they outlive sleep. Budgets count in monotonic time and have no fixed
 * layout, so only the process that wrote them reads them. */
#include "store/turn.h"

#include <stdlib.h>

enum { BUDGETS_AT = (BELAY__FAILURE_BYTES + 8 + 15) / 16 * 16 };

static void tell_sender(belay__turn *turn, belay_err error, const belay_failure *cause)
{
    belay_no_reply no_reply = {.error = error, .cause = *cause};
    belay_msg msg = {.type = BELAY_NO_REPLY,
                     .size = sizeof no_reply,
                     .sender = belay__entity_ref(turn->entity),
                     .data = &no_reply};
    belay__change_send(turn, turn->message.sender, &msg, belay__entity_address(turn->entity));
}

static bool is_awaited(const belay__turn *turn)
{
    belay__target sender = belay__target_read(turn->message.sender);
    if (sender.type == BELAY__TO_ASKER || sender.type == BELAY__TO_RECEIPT ||
        belay__is_foreign_ask(turn->store, sender))
        return true;
    belay_ref ref = belay__target_actor(sender, belay__store_process(turn->store));
    return belay__engine_is_ask(ref) && belay__engine_is_open_ask(turn->store->system, ref);
}

void belay__turn_away(belay__turn *turn)
{
    const belay__entity *entity = turn->entity;
    belay_failure cause = {.kind = "store.parked", .text = "the entity was told to stop"};
    belay__slice troubles = entity->head.troubles;
    if (entity->refusal)
        cause = *entity->refusal;
    else if (entity->head.failures)
        belay__failure_read(&troubles, &cause);
    /* What is stored for another release is left for that one. So is the work behind a request id,
     * whose first reply must not be an error that is not final. */
    bool is_left = (entity->refusal && turn->mail->is_stored) ||
                   belay__target_read(turn->message.sender).type == BELAY__TO_RECEIPT;
    turn->change.fate = BELAY__MAIL_SET_ASIDE;
    if (!is_left && is_awaited(turn)) {
        tell_sender(turn, BELAY_ESTOPPED, &cause);
        turn->change.fate = BELAY__MAIL_USED;
    }
}

void belay__turn_forgive(belay__turn *turn)
{
    belay__head *head = &turn->change.head;
    head->failures = 0;
    if (head->troubles.size <= BUDGETS_AT)
        head->troubles = (belay__slice){0};
}

/* New troubles for `failure`, with the budgets so far; or NULL. */
static unsigned char *copy_troubles(belay__turn *turn, const belay_failure *failure, size_t size)
{
    unsigned char *troubles = belay__turn_need(turn, calloc(1, size));
    if (!troubles)
        return NULL;
    belay__put_number(belay__failure_write(troubles, failure), belay__store_process(turn->store),
                      8);
    belay__slice old = turn->entity->head.troubles;
    if (old.size == size &&
        memcmp(old.data + BELAY__FAILURE_BYTES, troubles + BELAY__FAILURE_BYTES, 8) == 0)
        memcpy(troubles + BUDGETS_AT, old.data + BUDGETS_AT, size - BUDGETS_AT);
    return troubles;
}

/* The decider sees the stored state. Whatever else it does is dropped. */
static belay_rule ask_decider(belay__turn *turn, const belay__trial *trial, const void *budgets)
{
    /* A decider from a later release fills in a longer rule than ours. */
    union {
        belay_rule rule;
        char room[4 * sizeof(belay_rule)];
    } decided;
    memset(&decided, 0, sizeof decided);
    belay_case facts = {.child = trial->entity,
                        .failure = trial->failure,
                        .msg = trial->msg,
                        .attempts = trial->attempts};
    belay__engine_describe(turn->store->system, budgets, &facts);
    belay__call call = {.hook = BELAY__HOOK_DECIDE,
                        .decide = {turn->spec->strategy.decide, &facts, &decided.rule}};
    const belay__head *head = &turn->entity->head;
    bool is_usable = head->version == turn->spec->kind.version;
    bool has_decided = belay__turn_copy_state(turn, is_usable ? head->state : (belay__slice){0}) &&
                       belay__turn_call_entity(turn, &call);
    belay__change_abort(turn);
    belay_rule rule = decided.rule;
    rule.kind = NULL;
    if (has_decided &&
        (!rule.decision || (!rule.props && !rule.args && !belay__engine_rule_fault(&rule))))
        return rule;
    belay__engine_log(turn->store, trial->name, BELAY_ERROR, "its decider gave no verdict");
    return (belay_rule){.decision = BELAY_ESCALATE};
}

static void judge(belay__turn *turn, belay__trial *trial)
{
    const belay_strategy *strategy = &turn->spec->strategy;
    size_t size = BUDGETS_AT + belay__engine_budgets_size(strategy);
    unsigned char *troubles = copy_troubles(turn, trial->failure, size);
    if (!troubles)
        return;
    belay_rule decided = {0};
    if (strategy->decide)
        decided = ask_decider(turn, trial, troubles + BUDGETS_AT);
    bool had_budgets = turn->entity->head.troubles.size == size;
    bool has_budgets =
        belay__engine_judge(turn->worker, strategy, &decided, troubles + BUDGETS_AT, trial);
    belay__head *head = &turn->change.head;
    turn->change.troubles = troubles;
    head->troubles = belay__slice_of(troubles, has_budgets || had_budgets ? size : BUDGETS_AT);
    head->failures += head->failures < UINT32_MAX - 1;

    bool has_crashed_in_start = trial->failure->at_start && turn->poison;
    if (trial->decision != BELAY_STOP &&
        (has_crashed_in_start || head->failures >= turn->spec->kind.park_after))
        trial->ending = has_crashed_in_start ? "parked, as it would crash the process again"
                                             : "parked, after park_after failures in a row";
    else if (trial->decision == BELAY_STOP)
        trial->ending = "parked";
    if (trial->ending)
        head->flags |= BELAY__PARKED;
    trial->retries &= !trial->ending;
}

static void quarantine(belay__turn *turn, const belay__trial *trial)
{
    belay_no_reply no_reply;
    belay__casualty casualty = {turn->now_ms, *trial->failure, turn->message};
    belay__waits_resolve(turn, &casualty.message, &no_reply);
    casualty.message.attempts = trial->attempts;
    turn->change.fate = BELAY__MAIL_USED;
    if (turn->message.form == BELAY__FOR_HANDLER && is_awaited(turn))
        tell_sender(turn, BELAY_EFAILED, trial->failure);
    if (casualty.message.type == BELAY_KILL)
        return;
    unsigned char number[8];
    belay__put_sortable(number, belay__store_number(turn->store));
    belay__item *item =
        belay__item_create(belay__slice_of(number, sizeof number),
                           belay__slice_of(NULL, belay__casualty_size(&casualty)), 0);
    turn->change.casualty = belay__turn_need(turn, item);
    if (item)
        belay__casualty_write(item->bytes, &casualty);
}

static void announce(belay__turn *turn, const belay__trial *trial)
{
    belay_event event = {.actor = trial->entity, .failure = trial->failure};
    belay__engine_conclude(turn->worker, trial);
    if (turn->change.casualty) {
        belay_event quarantined = event;
        quarantined.type = BELAY_EVENT_QUARANTINED;
        quarantined.msg = trial->msg;
        quarantined.count = trial->attempts;
        belay__engine_emit(turn->worker, &quarantined);
    }
    event.type = trial->ending                     ? BELAY_EVENT_STOPPED
                 : trial->decision == BELAY_RESUME ? BELAY_EVENT_RESUMED
                                                   : BELAY_EVENT_RESTARTING;
    if (trial->ending || trial->decision != BELAY_ESCALATE)
        belay__engine_emit(turn->worker, &event);
}

void belay__turn_supervise(belay__turn *turn, const belay_failure *failure)
{
    turn->failure = *failure;
    turn->is_out_of_memory = false;
    belay__change_abort(turn);
    /* The message as it was stored: what the handler saw may have gone with the turn. */
    belay_no_reply no_reply;
    belay__message seen = turn->message;
    belay__waits_resolve(turn, &seen, &no_reply);
    belay__change_abort(turn);
    belay_msg msg = {.type = seen.type,
                     .size = (uint32_t)seen.data.size,
                     .sender = turn->mail->sender,
                     .data = seen.data.data,
                     .tag = seen.tag};

    bool at_start = failure->at_start;
    belay__trial trial = {.entity = belay__entity_ref(turn->entity),
                          .supervisor = turn->supervisor,
                          .name = belay__entity_name(turn->entity),
                          .failure = &turn->failure,
                          .msg = at_start ? NULL : &msg,
                          .attempts = at_start ? 0 : turn->message.attempts + 1};
    belay__engine_emit(turn->worker, &(belay_event){.type = BELAY_EVENT_FAILED,
                                                    .actor = trial.entity,
                                                    .failure = trial.failure,
                                                    .msg = trial.msg});
    judge(turn, &trial);
    if (turn->is_out_of_memory)
        return;

    bool was_marked = turn->message.attempted_by;
    turn->message.attempted_by = turn->message.deaths = 0;
    if (!at_start && !trial.retries) {
        quarantine(turn, &trial);
    } else if (!at_start || was_marked) {
        turn->message.attempts += !at_start;
        turn->change.fate = BELAY__MAIL_MARKED;
    }
    if (trial.delay_ms && !trial.ending) {
        unsigned char item[BELAY__WAIT_ITEM_BYTES];
        uint64_t due_ms =
            belay__later_ms(belay__engine_wall_ms(turn->store->system), trial.delay_ms);
        belay__change_put(turn, BELAY__WAITS, belay__wait_item(item, BELAY__WAIT_BACKOFF, 0),
                          (belay__slice){0}, due_ms);
        turn->change.due_ms = due_ms < turn->change.due_ms ? due_ms : turn->change.due_ms;
    }
    turn->change.escalates = trial.decision == BELAY_ESCALATE;
    announce(turn, &trial);
}
