/* Belay for C++17. All of belay.h works as it is, but an exception must not reach the runtime.
 * Through this header, one that leaves a callback fails the turn with kind "exception" and the text
 * of its what(), and the supervisor decides as for any other failure.
 *
 * SPDX-License-Identifier: MIT */
#ifndef BELAY_BELAY_HPP
#define BELAY_BELAY_HPP

#include <belay.h>

#include <cstddef>
#include <cstdio>
#include <exception>
#include <new>
#include <stdexcept>
#include <string>
#include <type_traits>

namespace belay
{

/* The counterpart of belay_throw(): an exception that fails the turn with a kind of its own, and
 * with the file and line where it was made: `throw belay::failure("db.connection", text)`. */
class failure : public std::runtime_error
{
  public:
    failure(const char *dotted_kind, const std::string &text,
            const char *at_file = __builtin_FILE(), int at_line = __builtin_LINE())
        : std::runtime_error(text), file(at_file), line(at_line)
    {
        std::snprintf(kind, sizeof kind, "%s", dotted_kind);
    }

    char kind[sizeof(belay_failure::kind)] = {};
    const char *file;
    int line;
};

namespace detail
{

template <auto Callback, class... Rest> void guard(belay_ctx *ctx, Rest... rest) noexcept
{
    try {
        Callback(ctx, rest...);
    } catch (const failure &thrown) {
        belay_fail_at(ctx, thrown.file, thrown.line, thrown.kind, "%s", thrown.what());
    } catch (const std::exception &thrown) {
        belay_fail_at(ctx, "", 0, "exception", "%s", thrown.what());
    } catch (...) {
        belay_fail_at(ctx, "", 0, "exception", "something other than a std::exception was thrown");
    }
}

template <auto Callback, class... Rest> constexpr auto guard_for(void (*)(belay_ctx *, Rest...))
{
    return &guard<Callback, Rest...>;
}

template <class Actor, class = void> inline constexpr bool has_stop = false;
template <class Actor>
inline constexpr bool has_stop<Actor, std::void_t<decltype(&Actor::stop)>> = true;

/* The callbacks of an actor that is a class. Rollback copies the state's bytes, which would corrupt
 * most objects. So only a trivially copyable one lives in the state; for others it holds a pointer.
 */
template <class Actor, class Args> struct adapter {
    static_assert(alignof(Actor) <= alignof(std::max_align_t), "the class is over-aligned");
    static_assert(std::is_void_v<Args> || std::is_trivially_copyable_v<Args>,
                  "spawn copies the arguments as bytes");

    static constexpr bool in_state = std::is_trivially_copyable_v<Actor>;
    static constexpr std::size_t state_size = in_state ? sizeof(Actor) : sizeof(Actor *);

    static Actor *object(void *state)
    {
        return in_state ? std::launder(static_cast<Actor *>(state)) : *static_cast<Actor **>(state);
    }

    static Actor *construct(void *place, [[maybe_unused]] belay_ctx *ctx,
                            [[maybe_unused]] const void *args)
    {
        if constexpr (!std::is_void_v<Args>) {
            if (args == nullptr)
                throw std::invalid_argument("the actor was spawned without its arguments");
            return new (place) Actor(ctx, *static_cast<const Args *>(args));
        } else if constexpr (std::is_constructible_v<Actor, belay_ctx *> &&
                             !std::is_aggregate_v<Actor>) {
            return new (place) Actor(ctx);
        } else {
            return new (place) Actor();
        }
    }

    static void start(belay_ctx *ctx, void *state, const void *args)
    {
        if constexpr (in_state) {
            construct(state, ctx, args);
        } else if (void *place = belay_alloc(ctx, BELAY_INSTANCE, sizeof(Actor))) {
            *static_cast<Actor **>(state) = construct(place, ctx, args);
            /* A cleanup, unlike `stop`, also runs if the constructor called belay_fail(). */
            belay_defer(ctx, BELAY_INSTANCE, destroy, place);
        }
    }

    static void receive(belay_ctx *ctx, void *state, const belay_msg *msg)
    {
        object(state)->receive(ctx, *msg);
    }

    static void stop(belay_ctx *ctx, void *state, belay_stop_reason why, const belay_failure *cause)
    {
        object(state)->stop(ctx, why, cause);
    }

    static void destroy(void *place) noexcept
    {
        std::launder(static_cast<Actor *>(place))->~Actor();
    }
};

} // namespace detail

/* `belay::guarded<f>` is the callback `f` with its exceptions turned into failures. It fits
 * `start`, `receive`, `stop`, a decider and belay_become(). */
template <auto Callback> inline constexpr auto guarded = detail::guard_for<Callback>(Callback);

/* Props for an actor that is a class; set further fields on the result. Each instance is one
 * object, destroyed when the instance ends, however it ends. The class has:
 *
 *     Actor() or Actor(belay_ctx *); if Args is given, Actor(belay_ctx *, const Args &)
 *     void receive(belay_ctx *, const belay_msg &)
 *     void stop(belay_ctx *, belay_stop_reason, const belay_failure *), if it likes
 *
 * With `transactional`, Resume restores the object only if the class is trivially copyable. */
template <class Actor, class Args = void> belay_props props()
{
    using adapter = detail::adapter<Actor, Args>;
    belay_props result{};
    result.state_size = adapter::state_size;
    result.start = guarded<adapter::start>;
    result.receive = guarded<adapter::receive>;
    if constexpr (detail::has_stop<Actor>)
        result.stop = guarded<adapter::stop>;
    return result;
}

} // namespace belay

#endif
