//! Tuple spaces.

use std::ffi::c_char;
use std::mem::MaybeUninit;
use std::slice;

use actorrt_core::base::Result;
use actorrt_core::base::value::Field;
use actorrt_core::space::{self, Access, Pattern, Space, Strategy, names};

use crate::boundary::{
    Opaque, Options, Out, array, choice, duration, give, guard, handle, init_options, read_options,
    text,
};
use crate::future::actorrt_future;
use crate::status::actorrt_status;
use crate::tuple::{FEW, actorrt_field, actual_fields};
use crate::value::{actorrt_value, give_value, take_value};

use smallvec::SmallVec;

/// Holds tuples, which are found by templates. Both are given as arrays of up to 1024 fields, and a
/// tuple that is found is a list. A template matches a tuple of the same length whose every field it
/// matches, and values are compared as by `actorrt_value_equals`.
///
/// Any of its functions may fail with a status that a later release adds. Waits that are left when
/// it is destroyed fail with ACTORRT_CLOSED.
pub struct actorrt_space;

impl Opaque for actorrt_space {
    type Core = Space;
}

/// Which tuple a get or a query finds.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum actorrt_retrieval {
    /// The oldest that matches.
    ACTORRT_SPACE_SEQUENTIAL = 0,
    /// The oldest, if it matches.
    ACTORRT_SPACE_QUEUE = 1,
    /// The newest, if it matches.
    ACTORRT_SPACE_STACK = 2,
    /// The newest that matches.
    ACTORRT_SPACE_PILE = 3,
    /// Any that matches, each as likely.
    ACTORRT_SPACE_RANDOM = 4,
}

/// The settings of a space. All default to zero.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct actorrt_space_options {
    /// Set by the init function.
    pub size: usize,
    /// Default: ACTORRT_SPACE_SEQUENTIAL.
    pub retrieval: MaybeUninit<actorrt_retrieval>,
    /// Whether to use `seed`, in place of one that differs on each run.
    pub is_seeded: bool,
    /// With the same seed and the same calls, ACTORRT_SPACE_RANDOM makes the same choices.
    pub seed: u64,
    /// How many tuples it holds before a put waits. 0 means no bound.
    pub capacity: usize,
}

impl Options for actorrt_space_options {
    const DEFAULT: Self = Self {
        size: size_of::<Self>(),
        retrieval: MaybeUninit::new(actorrt_retrieval::ACTORRT_SPACE_SEQUENTIAL),
        is_seeded: false,
        seed: 0,
        capacity: 0,
    };
}

#[inline(always)]
unsafe fn tuple(fields: *const actorrt_field, count: usize) -> Result<Box<[Field]>> {
    space::check_length(count)?;
    actual_fields(fields, count)
}

/// Runs the body of an export that takes a template.
#[inline]
unsafe fn search<T>(
    space: *mut actorrt_space,
    (fields, count): (*const actorrt_field, usize),
    (output, name): (*mut T, &str),
    find: impl FnOnce(&Space, &[Pattern]) -> Result<T>,
) -> actorrt_status {
    guard(|| {
        let (space, output) = (handle(space, "space")?, Out::new(output, name)?);
        space::check_length(count)?;
        let fields = array(fields, count, "fields")?;
        let mut small = [const { MaybeUninit::<Pattern>::uninit() }; FEW];
        let convert = |(to, from): (&mut MaybeUninit<_>, &actorrt_field)| {
            from.to_small_pattern().map(|pattern| _ = to.write(pattern))
        };
        if count <= FEW && small.iter_mut().zip(fields).try_for_each(convert).is_some() {
            return output.set(find(space, slice::from_raw_parts(small.as_ptr().cast(), count))?);
        }
        let mut template = SmallVec::new();
        fill_template(&mut template, fields)?;
        output.set(find(space, &template)?)
    })
}

#[inline(never)]
unsafe fn fill_template(
    template: &mut SmallVec<[Pattern; FEW]>,
    fields: &[actorrt_field],
) -> Result {
    for field in fields {
        let pattern = field.to_pattern()?;
        space::check_pattern(&pattern)?;
        template.push(pattern);
    }
    Ok(())
}

/// Fills in the defaults. `size` is `sizeof *options`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_space_options_init(
    options: *mut actorrt_space_options,
    size: usize,
) -> actorrt_status {
    init_options(options, size)
}

/// Makes an empty space.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_space_create(
    options: *const actorrt_space_options,
    space: *mut *mut actorrt_space,
) -> actorrt_status {
    use Strategy::*;
    guard(|| {
        let (options, space) = (read_options(options)?, Out::new(space, "space")?);
        let strategy = choice(
            options.retrieval,
            &[Sequential, Queue, Stack, Pile, Random],
            "options.retrieval",
        )?;
        space.set(give(Space::new(
            strategy,
            options.capacity,
            options.is_seeded.then_some(options.seed),
        )))
    })
}

/// As it was made.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_space_retrieval(
    space: *mut actorrt_space,
    retrieval: *mut actorrt_retrieval,
) -> actorrt_status {
    use actorrt_retrieval::*;
    guard(|| {
        Out::new(retrieval, "retrieval")?.set(match handle(space, "space")?.strategy() {
            Strategy::Sequential => ACTORRT_SPACE_SEQUENTIAL,
            Strategy::Queue => ACTORRT_SPACE_QUEUE,
            Strategy::Stack => ACTORRT_SPACE_STACK,
            Strategy::Pile => ACTORRT_SPACE_PILE,
            Strategy::Random => ACTORRT_SPACE_RANDOM,
        })
    })
}

/// Adds a tuple of the fields. That serves every waiting query that it matches, and then
/// the oldest such get. In a full space this waits. Where it cannot, for lack of a thread or since that
/// would be a deadlock, the tuple goes in past the bound, which is logged once. If it fails, nothing
/// was added.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_space_put(
    space: *mut actorrt_space,
    fields: *const actorrt_field,
    count: usize,
    timeout_ns: i64,
) -> actorrt_status {
    guard(|| handle(space, "space")?.put(tuple(fields, count)?, duration(timeout_ns)))
}

/// Like `actorrt_space_put`, as a future, which is nil once the tuple is in. One that times out or
/// is cancelled adds nothing. Releasing it cancels nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_space_put_async(
    space: *mut actorrt_space,
    fields: *const actorrt_field,
    count: usize,
    timeout_ns: i64,
    future: *mut *mut actorrt_future,
) -> actorrt_status {
    guard(|| {
        let (space, future) = (handle(space, "space")?, Out::new(future, "future")?);
        future.set(give(space.put_async(tuple(fields, count)?, duration(timeout_ns))?))
    })
}

/// Takes a tuple that matches, and waits if there is none. It can fail as `actorrt_future_wait`
/// does, or with ACTORRT_CLOSED, and has then taken nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_space_get(
    space: *mut actorrt_space,
    fields: *const actorrt_field,
    count: usize,
    timeout_ns: i64,
    tuple: *mut *mut actorrt_value,
) -> actorrt_status {
    search(space, (fields, count), (tuple, "tuple"), |space, template| {
        space.wait(template, Access::Take, duration(timeout_ns)).map(give_value)
    })
}

/// Like `actorrt_space_get`, but it never waits: with no match, `*tuple` is NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_space_getp(
    space: *mut actorrt_space,
    fields: *const actorrt_field,
    count: usize,
    tuple: *mut *mut actorrt_value,
) -> actorrt_status {
    search(space, (fields, count), (tuple, "tuple"), |space, template| {
        space.poll(template, Access::Take).map(give_value)
    })
}

/// Like `actorrt_space_get`, as a future. One that times out or is cancelled takes nothing. One that
/// is withdrawn, or destroyed unread, returns its tuple to its place.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_space_get_async(
    space: *mut actorrt_space,
    fields: *const actorrt_field,
    count: usize,
    timeout_ns: i64,
    future: *mut *mut actorrt_future,
) -> actorrt_status {
    search(space, (fields, count), (future, "future"), |space, template| {
        space.wait_async(template, Access::Take, duration(timeout_ns)).map(give)
    })
}

/// Takes every match, which may be none, as a list. It is in the order in which gets would find them,
/// or oldest first in a random space. In a queue or a stack it ends at the first tuple that does not
/// match.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_space_get_all(
    space: *mut actorrt_space,
    fields: *const actorrt_field,
    count: usize,
    tuples: *mut *mut actorrt_value,
) -> actorrt_status {
    search(space, (fields, count), (tuples, "tuples"), |space, template| {
        space.poll_all(template, Access::Take).map(give_value)
    })
}

/// For a taker that cannot use what it took, as when converting it fails: returns a tuple, or the list
/// from `actorrt_space_get_all`, to its old place, even if the space is now full or closed. It must be
/// the very value that this space gave, and can go back only once: otherwise ACTORRT_INVALID_ARGUMENT.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_space_give_back(
    space: *mut actorrt_space,
    taken: *mut actorrt_value,
) -> actorrt_status {
    guard(|| handle(space, "space")?.give_back(&take_value(taken, "taken")?))
}

/// Like `actorrt_space_get`, but it takes nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_space_query(
    space: *mut actorrt_space,
    fields: *const actorrt_field,
    count: usize,
    timeout_ns: i64,
    tuple: *mut *mut actorrt_value,
) -> actorrt_status {
    search(space, (fields, count), (tuple, "tuple"), |space, template| {
        space.wait(template, Access::Read, duration(timeout_ns)).map(give_value)
    })
}

/// Like `actorrt_space_getp`, but it takes nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_space_queryp(
    space: *mut actorrt_space,
    fields: *const actorrt_field,
    count: usize,
    tuple: *mut *mut actorrt_value,
) -> actorrt_status {
    search(space, (fields, count), (tuple, "tuple"), |space, template| {
        space.poll(template, Access::Read).map(give_value)
    })
}

/// Like `actorrt_space_get_async`, but it takes nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_space_query_async(
    space: *mut actorrt_space,
    fields: *const actorrt_field,
    count: usize,
    timeout_ns: i64,
    future: *mut *mut actorrt_future,
) -> actorrt_status {
    search(space, (fields, count), (future, "future"), |space, template| {
        space.wait_async(template, Access::Read, duration(timeout_ns)).map(give)
    })
}

/// Like `actorrt_space_get_all`, but it takes nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_space_query_all(
    space: *mut actorrt_space,
    fields: *const actorrt_field,
    count: usize,
    tuples: *mut *mut actorrt_value,
) -> actorrt_status {
    search(space, (fields, count), (tuples, "tuples"), |space, template| {
        space.poll_all(template, Access::Read).map(give_value)
    })
}

/// How many tuples it holds.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_space_size(
    space: *mut actorrt_space,
    size: *mut usize,
) -> actorrt_status {
    guard(|| Out::new(size, "size")?.set(handle(space, "space")?.size()?))
}

/// Fails every put from now on, and every wait, with ACTORRT_CLOSED. What it holds can still be
/// found and taken.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_space_close(space: *mut actorrt_space) -> actorrt_status {
    guard(|| handle(space, "space")?.close())
}

/// Gives `space` a name for the whole process, in place of any space that had it. The name keeps it
/// alive, closed or not. The names of actors are apart from these.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_space_register(
    name: *const c_char,
    space: *mut actorrt_space,
) -> actorrt_status {
    guard(|| names::register(text(name, "name")?, handle(space, "space")?))
}

/// The space that has the name, or ACTORRT_NOT_FOUND.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_space_lookup(
    name: *const c_char,
    space: *mut *mut actorrt_space,
) -> actorrt_status {
    guard(|| Out::new(space, "space")?.set(give(names::lookup(text(name, "name")?)?)))
}

/// Frees the name, or is ACTORRT_NOT_FOUND.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn actorrt_space_unregister(name: *const c_char) -> actorrt_status {
    guard(|| names::unregister(text(name, "name")?))
}
