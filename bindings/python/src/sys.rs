//! The C ABI. Generated from include/actorrt.h by `make header`: do not edit.

#![allow(dead_code, non_camel_case_types, clippy::undocumented_unsafe_blocks)]

pub const ACTORRT_ABI_VERSION: u32 = 2;
pub const ACTORRT_FOREVER: u64 = 9223372036854775807;
pub const ACTORRT_CONTEXT_CPP: u32 = 1;
pub const ACTORRT_CONTEXT_PYTHON: u32 = 2;
pub const ACTORRT_READABLE: u32 = 1;
pub const ACTORRT_WRITABLE: u32 = 2;
pub const ACTORRT_REUSE_PORT: u32 = 1;
pub const ACTORRT_OK: actorrt_status = 0;
pub const ACTORRT_INVALID_ARGUMENT: actorrt_status = 1;
pub const ACTORRT_TIMEOUT: actorrt_status = 2;
pub const ACTORRT_CLOSED: actorrt_status = 3;
pub const ACTORRT_FULL: actorrt_status = 4;
pub const ACTORRT_CANCELLED: actorrt_status = 5;
pub const ACTORRT_DEADLOCK: actorrt_status = 6;
pub const ACTORRT_NOT_FOUND: actorrt_status = 7;
pub const ACTORRT_EXHAUSTED: actorrt_status = 8;
pub const ACTORRT_INTERRUPTED: actorrt_status = 9;
pub const ACTORRT_INHERITED: actorrt_status = 10;
pub const ACTORRT_INTERNAL: actorrt_status = 11;
pub const ACTORRT_CONNECTION_FAILED: actorrt_status = 12;
pub const ACTORRT_ACCESS_DENIED: actorrt_status = 13;
pub const ACTORRT_FAILED: actorrt_status = 14;
pub type actorrt_status = u32;
pub const ACTORRT_LOG_DEBUG: actorrt_log_level = 0;
pub const ACTORRT_LOG_INFO: actorrt_log_level = 1;
pub const ACTORRT_LOG_WARNING: actorrt_log_level = 2;
pub const ACTORRT_LOG_ERROR: actorrt_log_level = 3;
pub type actorrt_log_level = u32;
pub const ACTORRT_ON_ERROR_RESUME: actorrt_on_error = 0;
pub const ACTORRT_ON_ERROR_STOP: actorrt_on_error = 1;
pub type actorrt_on_error = u32;
pub const ACTORRT_OVERFLOW_WAIT: actorrt_overflow = 0;
pub const ACTORRT_OVERFLOW_DROP_OLDEST: actorrt_overflow = 1;
pub const ACTORRT_OVERFLOW_DROP_NEWEST: actorrt_overflow = 2;
pub type actorrt_overflow = u32;
pub const ACTORRT_DELIVER_WAIT: actorrt_delivery = 0;
pub const ACTORRT_DELIVER_TRY: actorrt_delivery = 1;
pub const ACTORRT_DELIVER_REPLY: actorrt_delivery = 2;
pub const ACTORRT_DELIVER_QUEUE: actorrt_delivery = 3;
pub const ACTORRT_DELIVER_URGENT: actorrt_delivery = 4;
pub const ACTORRT_DELIVER_TRY_URGENT: actorrt_delivery = 5;
pub type actorrt_delivery = u32;
pub const ACTORRT_VALUE_NIL: actorrt_value_kind = 0;
pub const ACTORRT_VALUE_BOOL: actorrt_value_kind = 1;
pub const ACTORRT_VALUE_INT: actorrt_value_kind = 2;
pub const ACTORRT_VALUE_DOUBLE: actorrt_value_kind = 3;
pub const ACTORRT_VALUE_STRING: actorrt_value_kind = 4;
pub const ACTORRT_VALUE_BYTES: actorrt_value_kind = 5;
pub const ACTORRT_VALUE_LIST: actorrt_value_kind = 6;
pub const ACTORRT_VALUE_MAP: actorrt_value_kind = 7;
pub const ACTORRT_VALUE_HANDLE: actorrt_value_kind = 8;
pub const ACTORRT_VALUE_OPAQUE: actorrt_value_kind = 9;
pub type actorrt_value_kind = u32;
pub const ACTORRT_COROUTINE_ADMITTED: actorrt_coroutine_notice = 0;
pub const ACTORRT_COROUTINE_CANCELLED: actorrt_coroutine_notice = 1;
pub const ACTORRT_COROUTINE_WAIT_FAILED: actorrt_coroutine_notice = 2;
pub const ACTORRT_COROUTINE_ABORTED: actorrt_coroutine_notice = 3;
pub const ACTORRT_COROUTINE_ORPHANED: actorrt_coroutine_notice = 4;
pub type actorrt_coroutine_notice = u32;
pub const ACTORRT_ROUTE_ROUND_ROBIN: actorrt_routing = 0;
pub const ACTORRT_ROUTE_LEAST_BUSY: actorrt_routing = 1;
pub const ACTORRT_ROUTE_BY_KEY: actorrt_routing = 2;
pub type actorrt_routing = u32;
pub const ACTORRT_ONE_FOR_ONE: actorrt_strategy = 0;
pub const ACTORRT_ONE_FOR_ALL: actorrt_strategy = 1;
pub const ACTORRT_REST_FOR_ONE: actorrt_strategy = 2;
pub type actorrt_strategy = u32;
pub const ACTORRT_RESTART_ON_FAILURE: actorrt_restart = 0;
pub const ACTORRT_RESTART_ALWAYS: actorrt_restart = 1;
pub const ACTORRT_RESTART_NEVER: actorrt_restart = 2;
pub type actorrt_restart = u32;
pub const ACTORRT_ORDER_MIXED: actorrt_order = 0;
pub const ACTORRT_ORDER_FIFO: actorrt_order = 1;
pub const ACTORRT_ORDER_PRIORITY: actorrt_order = 2;
pub const ACTORRT_ORDER_DELAY: actorrt_order = 3;
pub type actorrt_order = u32;
pub const ACTORRT_GROW_EAGERLY: actorrt_growth = 0;
pub const ACTORRT_GROW_WHEN_FULL: actorrt_growth = 1;
pub type actorrt_growth = u32;
pub const ACTORRT_FIELD_VALUE: actorrt_field_kind = 0;
pub const ACTORRT_FIELD_INT: actorrt_field_kind = 1;
pub const ACTORRT_FIELD_STRING: actorrt_field_kind = 2;
pub const ACTORRT_FIELD_FORMAL: actorrt_field_kind = 3;
pub const ACTORRT_FIELD_ANY: actorrt_field_kind = 4;
pub const ACTORRT_FIELD_CLASS: actorrt_field_kind = 5;
pub type actorrt_field_kind = u32;
pub const ACTORRT_SPACE_SEQUENTIAL: actorrt_retrieval = 0;
pub const ACTORRT_SPACE_QUEUE: actorrt_retrieval = 1;
pub const ACTORRT_SPACE_STACK: actorrt_retrieval = 2;
pub const ACTORRT_SPACE_PILE: actorrt_retrieval = 3;
pub const ACTORRT_SPACE_RANDOM: actorrt_retrieval = 4;
pub type actorrt_retrieval = u32;
pub const ACTORRT_EVENT_CONNECTED: actorrt_event_kind = 0;
pub const ACTORRT_EVENT_FRAME: actorrt_event_kind = 1;
pub const ACTORRT_EVENT_PENDING_READ: actorrt_event_kind = 2;
pub const ACTORRT_EVENT_PENDING_WRITE: actorrt_event_kind = 3;
pub const ACTORRT_EVENT_EOF: actorrt_event_kind = 4;
pub const ACTORRT_EVENT_EOS: actorrt_event_kind = 5;
pub const ACTORRT_EVENT_DISCONNECTED: actorrt_event_kind = 6;
pub const ACTORRT_EVENT_READY: actorrt_event_kind = 7;
pub const ACTORRT_EVENT_SIGNAL: actorrt_event_kind = 8;
pub const ACTORRT_EVENT_INACTIVE: actorrt_event_kind = 9;
pub const ACTORRT_EVENT_PATH: actorrt_event_kind = 10;
pub const ACTORRT_EVENT_APPENDED: actorrt_event_kind = 11;
pub const ACTORRT_EVENT_ACCEPTED: actorrt_event_kind = 12;
pub const ACTORRT_EVENT_DATAGRAM: actorrt_event_kind = 13;
pub type actorrt_event_kind = u32;
pub const ACTORRT_CHANGE_CREATED: actorrt_change = 0;
pub const ACTORRT_CHANGE_CHANGED: actorrt_change = 1;
pub const ACTORRT_CHANGE_REMOVED: actorrt_change = 2;
pub const ACTORRT_CHANGE_OVERFLOW: actorrt_change = 3;
pub type actorrt_change = u32;
pub const ACTORRT_DISCONNECT_CLOSED: actorrt_disconnect = 0;
pub const ACTORRT_DISCONNECT_PEER_CLOSED: actorrt_disconnect = 1;
pub const ACTORRT_DISCONNECT_CONNECT_FAILED: actorrt_disconnect = 2;
pub const ACTORRT_DISCONNECT_LOST: actorrt_disconnect = 3;
pub const ACTORRT_DISCONNECT_TIMED_OUT: actorrt_disconnect = 4;
pub const ACTORRT_DISCONNECT_FRAME_TOO_LARGE: actorrt_disconnect = 5;
pub const ACTORRT_DISCONNECT_BAD_FRAME: actorrt_disconnect = 6;
pub const ACTORRT_DISCONNECT_TLS_FAILED: actorrt_disconnect = 7;
pub type actorrt_disconnect = u32;
pub const ACTORRT_DUMP_TEXT: actorrt_dump_format = 0;
pub const ACTORRT_DUMP_JSON: actorrt_dump_format = 1;
pub type actorrt_dump_format = u32;
#[repr(C)]
#[derive(Debug)]
pub struct actorrt_actor {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug)]
pub struct actorrt_batch {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug)]
pub struct actorrt_batcher {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug)]
pub struct actorrt_call {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug)]
pub struct actorrt_cause {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug)]
pub struct actorrt_condition {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug)]
pub struct actorrt_error {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug)]
pub struct actorrt_executor {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug)]
pub struct actorrt_future {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug)]
pub struct actorrt_inactivity {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug)]
pub struct actorrt_listener {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug)]
pub struct actorrt_loop {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug)]
pub struct actorrt_message {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug)]
pub struct actorrt_pool {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug)]
pub struct actorrt_promise {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug)]
pub struct actorrt_queue {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug)]
pub struct actorrt_router {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug)]
pub struct actorrt_scope {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug)]
pub struct actorrt_simulation {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug)]
pub struct actorrt_space {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug)]
pub struct actorrt_stream {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug)]
pub struct actorrt_subscription {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug)]
pub struct actorrt_supervised {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug)]
pub struct actorrt_supervisor {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug)]
pub struct actorrt_task {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug)]
pub struct actorrt_timer {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug)]
pub struct actorrt_tls {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug)]
pub struct actorrt_topic {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug)]
pub struct actorrt_udp {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug)]
pub struct actorrt_value {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug)]
pub struct actorrt_watcher {
    _unused: [u8; 0],
}
#[repr(C)]
#[derive(Debug)]
pub struct actorrt_weak {
    _unused: [u8; 0],
}
pub type actorrt_callback =
    ::std::option::Option<unsafe extern "C" fn(context: *mut ::std::os::raw::c_void)>;
pub type actorrt_log_handler = ::std::option::Option<
    unsafe extern "C" fn(
        context: *mut ::std::os::raw::c_void,
        level: actorrt_log_level,
        line: *const ::std::os::raw::c_char,
    ),
>;
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct actorrt_scheduler_options {
    pub size: usize,
    pub name: *const ::std::os::raw::c_char,
    pub threads: usize,
    pub extra_threads: usize,
    pub dedicated: bool,
    pub thread_start: actorrt_callback,
    pub thread_stop: actorrt_callback,
    pub batch_begin: actorrt_callback,
    pub batch_end: actorrt_callback,
    pub block_begin: actorrt_callback,
    pub block_end: actorrt_callback,
    pub batch_holds_lock: bool,
}
impl Default for actorrt_scheduler_options {
    fn default() -> Self {
        let mut s = ::std::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::std::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct actorrt_actor_options {
    pub size: usize,
    pub name: *const ::std::os::raw::c_char,
    pub executor: *mut actorrt_executor,
    pub capacity: usize,
    pub context_type: u32,
    pub after_event: actorrt_callback,
    pub on_stop: actorrt_callback,
    pub on_failure: ::std::option::Option<
        unsafe extern "C" fn(context: *mut ::std::os::raw::c_void, error: *mut actorrt_error),
    >,
    pub on_error: actorrt_on_error,
    pub reentrant: bool,
    pub stop_timeout_ns: i64,
    pub stop_on_release: bool,
    pub overflow: actorrt_overflow,
    pub class_id: u32,
    pub retain_context: actorrt_callback,
    pub release_context: actorrt_callback,
}
impl Default for actorrt_actor_options {
    fn default() -> Self {
        let mut s = ::std::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::std::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
pub type actorrt_run = ::std::option::Option<
    unsafe extern "C" fn(
        data: *mut ::std::os::raw::c_void,
        actor_context: *mut ::std::os::raw::c_void,
    ),
>;
#[repr(C)]
#[derive(Debug, Default, Copy, Clone)]
pub struct actorrt_message_type {
    pub size: usize,
    pub alignment: usize,
    pub run: actorrt_run,
    pub drop: actorrt_callback,
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct actorrt_site {
    pub method: *const ::std::os::raw::c_char,
    pub file: *const ::std::os::raw::c_char,
    pub line: u32,
    pub function: *const ::std::os::raw::c_void,
}
impl Default for actorrt_site {
    fn default() -> Self {
        let mut s = ::std::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::std::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
pub type actorrt_build = ::std::option::Option<
    unsafe extern "C" fn(
        state: *mut ::std::os::raw::c_void,
        data: *mut ::std::os::raw::c_void,
    ) -> bool,
>;
#[repr(C)]
#[derive(Debug, Default, Copy, Clone)]
pub struct actorrt_batcher_options {
    pub size: usize,
    pub latency_ns: i64,
    pub capacity: usize,
    pub limit: usize,
}
pub type actorrt_ref = ::std::os::raw::c_void;
pub type actorrt_continuation = ::std::option::Option<
    unsafe extern "C" fn(
        data: *mut ::std::os::raw::c_void,
        value: *mut actorrt_value,
        error: *mut actorrt_error,
    ),
>;
pub type actorrt_coroutine_handler = ::std::option::Option<
    unsafe extern "C" fn(
        data: *mut ::std::os::raw::c_void,
        notice: actorrt_coroutine_notice,
        error: *mut actorrt_error,
    ),
>;
pub type actorrt_predicate = ::std::option::Option<
    unsafe extern "C" fn(data: *mut ::std::os::raw::c_void, value: *mut actorrt_value) -> bool,
>;
pub type actorrt_method = ::std::option::Option<
    unsafe extern "C" fn(
        data: *mut ::std::os::raw::c_void,
        actor_context: *mut ::std::os::raw::c_void,
        name: *const ::std::os::raw::c_char,
        arguments: *mut actorrt_value,
    ),
>;
pub type actorrt_items_method = ::std::option::Option<
    unsafe extern "C" fn(
        data: *mut ::std::os::raw::c_void,
        actor_context: *mut ::std::os::raw::c_void,
        name: *const ::std::os::raw::c_char,
        items: *const *mut actorrt_value,
        count: usize,
    ),
>;
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct actorrt_typed_call {
    pub message_type: *const actorrt_message_type,
    pub context_type: u32,
    pub build: actorrt_build,
    pub state: *mut ::std::os::raw::c_void,
    pub drop: actorrt_callback,
    pub key: *const *mut actorrt_value,
    pub site: *const actorrt_site,
}
impl Default for actorrt_typed_call {
    fn default() -> Self {
        let mut s = ::std::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::std::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
pub type actorrt_exit_handler = ::std::option::Option<
    unsafe extern "C" fn(
        data: *mut ::std::os::raw::c_void,
        actor_context: *mut ::std::os::raw::c_void,
        exited: *mut actorrt_actor,
        name: *const ::std::os::raw::c_char,
        reason: *mut actorrt_error,
    ),
>;
pub type actorrt_worker_factory = ::std::option::Option<
    unsafe extern "C" fn(
        data: *mut ::std::os::raw::c_void,
        error: *mut *mut actorrt_error,
    ) -> *mut actorrt_ref,
>;
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct actorrt_supervisor_options {
    pub size: usize,
    pub name: *const ::std::os::raw::c_char,
    pub strategy: actorrt_strategy,
    pub max_restarts: usize,
    pub period_ns: i64,
    pub backoff_ns: i64,
    pub max_backoff_ns: i64,
    pub stop_timeout_ns: i64,
    pub executor: *mut actorrt_executor,
}
impl Default for actorrt_supervisor_options {
    fn default() -> Self {
        let mut s = ::std::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::std::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
pub type actorrt_factory = ::std::option::Option<
    unsafe extern "C" fn(
        data: *mut ::std::os::raw::c_void,
        error: *mut *mut actorrt_error,
    ) -> *mut actorrt_actor,
>;
pub type actorrt_topic_reader = ::std::option::Option<
    unsafe extern "C" fn(
        data: *mut ::std::os::raw::c_void,
        actor_context: *mut ::std::os::raw::c_void,
        object: *mut ::std::os::raw::c_void,
    ),
>;
#[repr(C)]
#[derive(Debug, Default, Copy, Clone)]
pub struct actorrt_task_options {
    pub size: usize,
    pub delay_ns: i64,
    pub timeout_ns: i64,
    pub priority: i64,
}
pub type actorrt_push = ::std::option::Option<
    unsafe extern "C" fn(
        context: *mut ::std::os::raw::c_void,
        task: *mut actorrt_task,
        timeout_ns: i64,
        error: *mut *mut actorrt_error,
    ) -> bool,
>;
pub type actorrt_pop = ::std::option::Option<
    unsafe extern "C" fn(
        context: *mut ::std::os::raw::c_void,
        timeout_ns: i64,
        error: *mut *mut actorrt_error,
    ) -> *mut actorrt_task,
>;
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct actorrt_pool_settings {
    pub size: usize,
    pub growth: actorrt_growth,
    pub min_threads: usize,
    pub max_threads: usize,
    pub queue_size: usize,
    pub delay_queue_size: usize,
    pub keep_alive_ns: i64,
    pub scale_out_ns: i64,
}
impl Default for actorrt_pool_settings {
    fn default() -> Self {
        let mut s = ::std::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::std::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct actorrt_pool_options {
    pub size: usize,
    pub name: *const ::std::os::raw::c_char,
    pub order: actorrt_order,
    pub queue: *mut actorrt_queue,
    pub thread_start: actorrt_callback,
    pub thread_stop: actorrt_callback,
    pub batch_begin: actorrt_callback,
    pub batch_end: actorrt_callback,
}
impl Default for actorrt_pool_options {
    fn default() -> Self {
        let mut s = ::std::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::std::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct actorrt_field {
    pub kind: actorrt_field_kind,
    pub formal: actorrt_value_kind,
    pub integer: i64,
    pub text: *const ::std::os::raw::c_char,
    pub size: usize,
    pub value: *mut actorrt_value,
}
impl Default for actorrt_field {
    fn default() -> Self {
        let mut s = ::std::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::std::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct actorrt_space_options {
    pub size: usize,
    pub retrieval: actorrt_retrieval,
    pub is_seeded: bool,
    pub seed: u64,
    pub capacity: usize,
}
impl Default for actorrt_space_options {
    fn default() -> Self {
        let mut s = ::std::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::std::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct actorrt_address {
    pub host: [::std::os::raw::c_char; 126usize],
    pub port: u16,
}
impl Default for actorrt_address {
    fn default() -> Self {
        let mut s = ::std::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::std::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct actorrt_event {
    pub kind: actorrt_event_kind,
    pub number: ::std::os::raw::c_int,
    pub bytes: *const ::std::os::raw::c_char,
    pub size: usize,
    pub offset: u64,
    pub readiness: u32,
    pub change: actorrt_change,
    pub path: *const ::std::os::raw::c_char,
    pub stream: *mut actorrt_stream,
    pub sender: *const actorrt_address,
    pub message: *const ::std::os::raw::c_char,
    pub reason: actorrt_disconnect,
}
impl Default for actorrt_event {
    fn default() -> Self {
        let mut s = ::std::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::std::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
pub type actorrt_event_handler = ::std::option::Option<
    unsafe extern "C" fn(
        data: *mut ::std::os::raw::c_void,
        actor_context: *mut ::std::os::raw::c_void,
        event: *const actorrt_event,
    ),
>;
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct actorrt_tls_options {
    pub size: usize,
    pub chain: *const ::std::os::raw::c_char,
    pub key: *const ::std::os::raw::c_char,
    pub roots: *const ::std::os::raw::c_char,
    pub client_optional: bool,
    pub alpn: *const *const ::std::os::raw::c_char,
    pub alpn_count: usize,
}
impl Default for actorrt_tls_options {
    fn default() -> Self {
        let mut s = ::std::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::std::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct actorrt_stream_options {
    pub size: usize,
    pub max_frame: usize,
    pub max_output: usize,
    pub connect_timeout_ns: i64,
    pub send_timeout_ns: i64,
    pub close_timeout_ns: i64,
    pub half_open: bool,
    pub bind_flags: u64,
    pub tls: *mut actorrt_tls,
    pub server_name: *const ::std::os::raw::c_char,
    pub handshake_timeout_ns: i64,
}
impl Default for actorrt_stream_options {
    fn default() -> Self {
        let mut s = ::std::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::std::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
#[repr(C)]
#[derive(Debug, Copy, Clone)]
pub struct actorrt_simulation_options {
    pub size: usize,
    pub seed: u64,
    pub max_steps: u64,
    pub thread_start: actorrt_callback,
    pub thread_stop: actorrt_callback,
    pub context: *mut ::std::os::raw::c_void,
}
impl Default for actorrt_simulation_options {
    fn default() -> Self {
        let mut s = ::std::mem::MaybeUninit::<Self>::uninit();
        unsafe {
            ::std::ptr::write_bytes(s.as_mut_ptr(), 0, 1);
            s.assume_init()
        }
    }
}
pub type actorrt_backtraces = ::std::option::Option<
    unsafe extern "C" fn(
        context: *mut ::std::os::raw::c_void,
        actor: *mut actorrt_actor,
    ) -> *mut actorrt_value,
>;
unsafe extern "C" {
    pub fn actorrt_last_error() -> *const ::std::os::raw::c_char;
    pub fn actorrt_status_name(status: actorrt_status) -> *const ::std::os::raw::c_char;
    pub fn actorrt_retain(handle: *mut ::std::os::raw::c_void) -> *mut ::std::os::raw::c_void;
    pub fn actorrt_release(handle: *mut ::std::os::raw::c_void);
    pub fn actorrt_drop_nested(
        object: *mut ::std::os::raw::c_void,
        drop: actorrt_callback,
    ) -> actorrt_status;
    pub fn actorrt_handle_reference_count(
        handle: *const ::std::os::raw::c_void,
        count: *mut usize,
    ) -> actorrt_status;
    pub fn actorrt_handle_is_unique(
        handle: *const ::std::os::raw::c_void,
        unique: *mut bool,
    ) -> actorrt_status;
    pub fn actorrt_live_handles() -> usize;
    pub fn actorrt_weak_create(
        handle: *mut ::std::os::raw::c_void,
        weak: *mut *mut actorrt_weak,
    ) -> actorrt_status;
    pub fn actorrt_weak_upgrade(
        weak: *mut actorrt_weak,
        strong: *mut *mut ::std::os::raw::c_void,
    ) -> actorrt_status;
    pub fn actorrt_abi_version() -> u32;
    pub fn actorrt_shutdown(timeout_ns: i64) -> actorrt_status;
    pub fn actorrt_set_exit_grace(grace_ns: i64);
    pub fn actorrt_drain(context_type: *const u32) -> actorrt_status;
    pub fn actorrt_finish(context_type: *const u32, drains: bool) -> actorrt_status;
    pub fn actorrt_shutdown_on_signals() -> actorrt_status;
    pub fn actorrt_finish_on_sigterm(
        finish: actorrt_callback,
        context: *mut ::std::os::raw::c_void,
    ) -> actorrt_status;
    pub fn actorrt_is_terminating() -> bool;
    pub fn actorrt_thread_set_interrupt_poll(
        poll: ::std::option::Option<
            unsafe extern "C" fn(context: *mut ::std::os::raw::c_void) -> bool,
        >,
        context: *mut ::std::os::raw::c_void,
    );
    pub fn actorrt_thread_limit_waits(timeout_ns: i64);
    pub fn actorrt_thread_adopt();
    pub fn actorrt_log_set_handler(
        handler: actorrt_log_handler,
        context: *mut ::std::os::raw::c_void,
        drop: actorrt_callback,
    );
    pub fn actorrt_log_current_error(error: *mut *mut actorrt_error) -> actorrt_status;
    pub fn actorrt_log_write(
        level: actorrt_log_level,
        line: *const ::std::os::raw::c_char,
    ) -> actorrt_status;
    pub fn actorrt_scheduler_options_init(
        options: *mut actorrt_scheduler_options,
        size: usize,
    ) -> actorrt_status;
    pub fn actorrt_scheduler_create(
        options: *const actorrt_scheduler_options,
        context: *mut ::std::os::raw::c_void,
        drop: actorrt_callback,
        executor: *mut *mut actorrt_executor,
    ) -> actorrt_status;
    pub fn actorrt_actor_options_init(
        options: *mut actorrt_actor_options,
        size: usize,
    ) -> actorrt_status;
    pub fn actorrt_actor_create(
        options: *const actorrt_actor_options,
        context: *mut ::std::os::raw::c_void,
        drop: actorrt_callback,
        actor: *mut *mut actorrt_actor,
    ) -> actorrt_status;
    pub fn actorrt_actor_set_class(actor: *mut actorrt_actor, class_id: u32) -> actorrt_status;
    pub fn actorrt_actor_start(actor: *mut actorrt_actor) -> actorrt_status;
    pub fn actorrt_actor_end_construction(
        actor: *mut actorrt_actor,
        error: *mut actorrt_error,
    ) -> actorrt_status;
    pub fn actorrt_actor_abandon(
        actor: *mut actorrt_actor,
        remains: *mut ::std::os::raw::c_void,
        drop: actorrt_callback,
    ) -> actorrt_status;
    pub fn actorrt_actor_float(actor: *mut actorrt_actor) -> actorrt_status;
    pub fn actorrt_actor_release_context(actor: *mut actorrt_actor) -> actorrt_status;
    pub fn actorrt_actor_current() -> *mut actorrt_actor;
    pub fn actorrt_actor_context(
        actor: *mut actorrt_actor,
        context_type: u32,
        context: *mut *mut ::std::os::raw::c_void,
    ) -> actorrt_status;
    pub fn actorrt_actor_name(
        actor: *mut actorrt_actor,
        name: *mut *const ::std::os::raw::c_char,
    ) -> actorrt_status;
    pub fn actorrt_actor_event_count(
        actor: *mut actorrt_actor,
        count: *mut usize,
    ) -> actorrt_status;
    pub fn actorrt_actor_wait_till_caught_up(actor: *mut actorrt_actor) -> actorrt_status;
    pub fn actorrt_construction_begin(
        memory: *mut ::std::os::raw::c_void,
        size: usize,
        maker: *const ::std::os::raw::c_void,
        ticket: *mut u64,
    ) -> actorrt_status;
    pub fn actorrt_construction_find(
        address: *const ::std::os::raw::c_void,
        memory: *mut *const ::std::os::raw::c_void,
        maker: *mut *const ::std::os::raw::c_void,
    ) -> actorrt_status;
    pub fn actorrt_construction_claim(
        address: *const ::std::os::raw::c_void,
        actor: *mut actorrt_actor,
        claimed: *mut bool,
    ) -> actorrt_status;
    pub fn actorrt_construction_end(
        memory: *mut ::std::os::raw::c_void,
        ticket: u64,
        address: *mut *const ::std::os::raw::c_void,
    ) -> actorrt_status;
    pub fn actorrt_construction_start(actor: *mut actorrt_actor) -> actorrt_status;
    pub fn actorrt_construction_actor(
        depth: usize,
        actor: *mut *mut actorrt_actor,
        address: *mut *const ::std::os::raw::c_void,
        maker: *mut *const ::std::os::raw::c_void,
    ) -> actorrt_status;
    pub fn actorrt_construction_count() -> usize;
    pub fn actorrt_construction_slot(slot: *mut *mut *mut ::std::os::raw::c_void)
    -> actorrt_status;
    pub fn actorrt_hosted_create(
        fallback: *mut actorrt_executor,
        executor: *mut *mut actorrt_executor,
        descriptor: *mut ::std::os::raw::c_int,
    ) -> actorrt_status;
    pub fn actorrt_hosted_run(executor: *mut actorrt_executor) -> actorrt_status;
    pub fn actorrt_hosted_defer_wakes(
        executor: *mut actorrt_executor,
        callback: actorrt_callback,
        data: *mut ::std::os::raw::c_void,
    ) -> actorrt_status;
    pub fn actorrt_hosted_has_work(
        executor: *mut actorrt_executor,
        has_work: *mut bool,
    ) -> actorrt_status;
    pub fn actorrt_hosted_wait(executor: *mut actorrt_executor, timeout_ns: i64) -> actorrt_status;
    pub fn actorrt_hosted_set_busy(executor: *mut actorrt_executor, busy: bool) -> actorrt_status;
    pub fn actorrt_hosted_close(executor: *mut actorrt_executor) -> actorrt_status;
    pub fn actorrt_actor_run_here(
        actor: *mut actorrt_actor,
        callback: actorrt_callback,
        data: *mut ::std::os::raw::c_void,
    ) -> actorrt_status;
    pub fn actorrt_actor_pause_mailbox(actor: *mut actorrt_actor) -> actorrt_status;
    pub fn actorrt_actor_resume_mailbox(actor: *mut actorrt_actor) -> actorrt_status;
    pub fn actorrt_actor_enqueue(
        actor: *mut actorrt_actor,
        delivery: actorrt_delivery,
        run: actorrt_run,
        data: *mut ::std::os::raw::c_void,
        drop: actorrt_callback,
    ) -> actorrt_status;
    pub fn actorrt_actor_enqueue_all(
        actor: *mut actorrt_actor,
        delivery: actorrt_delivery,
        message_type: *const actorrt_message_type,
        site: *const actorrt_site,
        count: usize,
        build: actorrt_build,
        state: *mut ::std::os::raw::c_void,
    ) -> actorrt_status;
    pub fn actorrt_actor_ask(
        actor: *mut actorrt_actor,
        run: actorrt_run,
        data: *mut ::std::os::raw::c_void,
        drop: actorrt_callback,
        future: *mut *mut actorrt_future,
    ) -> actorrt_status;
    pub fn actorrt_actor_reserve(
        actor: *mut actorrt_actor,
        delivery: actorrt_delivery,
        message_type: *const actorrt_message_type,
        site: *const actorrt_site,
        message: *mut *mut actorrt_message,
        data: *mut *mut ::std::os::raw::c_void,
    ) -> actorrt_status;
    pub fn actorrt_message_commit(message: *mut actorrt_message) -> actorrt_status;
    pub fn actorrt_message_commit_ask(
        message: *mut actorrt_message,
        future: *mut *mut actorrt_future,
    ) -> actorrt_status;
    pub fn actorrt_message_commit_async(
        message: *mut actorrt_message,
        sent: *mut *mut actorrt_future,
    ) -> actorrt_status;
    pub fn actorrt_message_abandon(message: *mut actorrt_message) -> actorrt_status;
    pub fn actorrt_actor_enqueue_after(
        actor: *mut actorrt_actor,
        delay_ns: i64,
        run: actorrt_run,
        data: *mut ::std::os::raw::c_void,
        drop: actorrt_callback,
        timer: *mut *mut actorrt_timer,
    ) -> actorrt_status;
    pub fn actorrt_actor_enqueue_every(
        actor: *mut actorrt_actor,
        period_ns: i64,
        run: actorrt_run,
        data: *mut ::std::os::raw::c_void,
        drop: actorrt_callback,
        timer: *mut *mut actorrt_timer,
    ) -> actorrt_status;
    pub fn actorrt_message_commit_after(
        message: *mut actorrt_message,
        delay_ns: i64,
        timer: *mut *mut actorrt_timer,
    ) -> actorrt_status;
    pub fn actorrt_message_commit_every(
        message: *mut actorrt_message,
        period_ns: i64,
        timer: *mut *mut actorrt_timer,
    ) -> actorrt_status;
    pub fn actorrt_timer_cancel(timer: *mut actorrt_timer, prevented: *mut bool) -> actorrt_status;
    pub fn actorrt_batcher_options_init(
        options: *mut actorrt_batcher_options,
        size: usize,
    ) -> actorrt_status;
    pub fn actorrt_batcher_create(
        actor: *mut actorrt_actor,
        options: *const actorrt_batcher_options,
        processor: actorrt_run,
        context: *mut ::std::os::raw::c_void,
        drop: actorrt_callback,
        batcher: *mut *mut actorrt_batcher,
    ) -> actorrt_status;
    pub fn actorrt_batcher_push(
        batcher: *mut actorrt_batcher,
        delivery: actorrt_delivery,
        item: *mut ::std::os::raw::c_void,
        drop: actorrt_callback,
    ) -> actorrt_status;
    pub fn actorrt_batcher_reserve(
        batcher: *mut actorrt_batcher,
        delivery: actorrt_delivery,
        item_type: *const actorrt_message_type,
        message: *mut *mut actorrt_message,
        data: *mut *mut ::std::os::raw::c_void,
    ) -> actorrt_status;
    pub fn actorrt_batcher_pop(
        batcher: *mut actorrt_batcher,
        batch: *mut *mut actorrt_batch,
    ) -> actorrt_status;
    pub fn actorrt_batcher_flush(
        batcher: *mut actorrt_batcher,
        flushed: *mut *mut actorrt_future,
    ) -> actorrt_status;
    pub fn actorrt_batcher_close(batcher: *mut actorrt_batcher) -> actorrt_status;
    pub fn actorrt_batch_items(
        batch: *mut actorrt_batch,
        items: *mut *const *mut ::std::os::raw::c_void,
        count: *mut usize,
    ) -> actorrt_status;
    pub fn actorrt_value_create_bool(flag: bool, value: *mut *mut actorrt_value) -> actorrt_status;
    pub fn actorrt_value_create_int(number: i64, value: *mut *mut actorrt_value) -> actorrt_status;
    pub fn actorrt_value_create_double(
        number: f64,
        value: *mut *mut actorrt_value,
    ) -> actorrt_status;
    pub fn actorrt_value_create_string(
        text: *const ::std::os::raw::c_char,
        size: usize,
        value: *mut *mut actorrt_value,
    ) -> actorrt_status;
    pub fn actorrt_value_create_bytes(
        bytes: *const u8,
        size: usize,
        value: *mut *mut actorrt_value,
    ) -> actorrt_status;
    pub fn actorrt_value_create_list(
        items: *const *mut actorrt_value,
        count: usize,
        value: *mut *mut actorrt_value,
    ) -> actorrt_status;
    pub fn actorrt_value_create_map(
        items: *const *mut actorrt_value,
        count: usize,
        value: *mut *mut actorrt_value,
    ) -> actorrt_status;
    pub fn actorrt_value_create_handle(
        handle: *mut ::std::os::raw::c_void,
        value: *mut *mut actorrt_value,
    ) -> actorrt_status;
    pub fn actorrt_value_create_opaque(
        type_name: *const ::std::os::raw::c_char,
        object: *mut ::std::os::raw::c_void,
        drop: actorrt_callback,
        value: *mut *mut actorrt_value,
    ) -> actorrt_status;
    pub fn actorrt_value_create_instance(
        type_name: *const ::std::os::raw::c_char,
        type_: *mut actorrt_value,
        object: *mut ::std::os::raw::c_void,
        drop: actorrt_callback,
        value: *mut *mut actorrt_value,
    ) -> actorrt_status;
    pub fn actorrt_value_create_keyed(
        object: *mut actorrt_value,
        readable: *mut actorrt_value,
        key: *mut actorrt_value,
        classes: *const *const ::std::os::raw::c_void,
        count: usize,
        value: *mut *mut actorrt_value,
    ) -> actorrt_status;
    pub fn actorrt_value_object(
        value: *mut actorrt_value,
        result: *mut *mut actorrt_value,
    ) -> actorrt_status;
    pub fn actorrt_value_kind_of(
        value: *mut actorrt_value,
        result: *mut actorrt_value_kind,
    ) -> actorrt_status;
    pub fn actorrt_value_equals(
        value: *mut actorrt_value,
        other: *mut actorrt_value,
        result: *mut bool,
    ) -> actorrt_status;
    pub fn actorrt_value_get_bool(value: *mut actorrt_value, result: *mut bool) -> actorrt_status;
    pub fn actorrt_value_get_int(value: *mut actorrt_value, result: *mut i64) -> actorrt_status;
    pub fn actorrt_value_get_double(value: *mut actorrt_value, result: *mut f64) -> actorrt_status;
    pub fn actorrt_value_get_string(
        value: *mut actorrt_value,
        result: *mut *const ::std::os::raw::c_char,
        count: *mut usize,
    ) -> actorrt_status;
    pub fn actorrt_value_get_bytes(
        value: *mut actorrt_value,
        result: *mut *const u8,
        count: *mut usize,
    ) -> actorrt_status;
    pub fn actorrt_value_get_list(
        value: *mut actorrt_value,
        result: *mut *const *mut actorrt_value,
        count: *mut usize,
    ) -> actorrt_status;
    pub fn actorrt_value_get_map(
        value: *mut actorrt_value,
        result: *mut *const *mut actorrt_value,
        count: *mut usize,
    ) -> actorrt_status;
    pub fn actorrt_value_get_handle(
        value: *mut actorrt_value,
        result: *mut *mut ::std::os::raw::c_void,
    ) -> actorrt_status;
    pub fn actorrt_value_get_ref(
        value: *mut actorrt_value,
        result: *mut *mut actorrt_ref,
    ) -> actorrt_status;
    pub fn actorrt_value_get_opaque(
        value: *mut actorrt_value,
        type_name: *const ::std::os::raw::c_char,
        result: *mut *mut ::std::os::raw::c_void,
    ) -> actorrt_status;
    pub fn actorrt_error_create(
        status: actorrt_status,
        type_name: *const ::std::os::raw::c_char,
        message: *const ::std::os::raw::c_char,
        original: *mut actorrt_value,
        error: *mut *mut actorrt_error,
    ) -> actorrt_status;
    pub fn actorrt_error_describe(
        error: *mut actorrt_error,
        status: *mut actorrt_status,
        type_name: *mut *const ::std::os::raw::c_char,
        message: *mut *const ::std::os::raw::c_char,
        original: *mut *mut actorrt_value,
    ) -> actorrt_status;
    pub fn actorrt_error_mark_abort(error: *mut actorrt_error) -> actorrt_status;
    pub fn actorrt_error_is_abort(error: *mut actorrt_error, is_abort: *mut bool)
    -> actorrt_status;
    pub fn actorrt_actor_own_reason(
        actor: *mut actorrt_actor,
        original: *mut *mut actorrt_value,
    ) -> actorrt_status;
    pub fn actorrt_future_is_ready(future: *mut actorrt_future, ready: *mut bool)
    -> actorrt_status;
    pub fn actorrt_future_wait(future: *mut actorrt_future, timeout_ns: i64) -> actorrt_status;
    pub fn actorrt_future_get(
        future: *mut actorrt_future,
        timeout_ns: i64,
        value: *mut *mut actorrt_value,
    ) -> actorrt_status;
    pub fn actorrt_future_outcome(
        future: *mut actorrt_future,
        value: *mut *mut actorrt_value,
        error: *mut *mut actorrt_error,
    ) -> actorrt_status;
    pub fn actorrt_future_cancel(
        future: *mut actorrt_future,
        prevented: *mut bool,
    ) -> actorrt_status;
    pub fn actorrt_future_withdraw(future: *mut actorrt_future) -> actorrt_status;
    pub fn actorrt_future_try_withdraw(
        future: *mut actorrt_future,
        withdrawn: *mut bool,
    ) -> actorrt_status;
    pub fn actorrt_future_within(
        future: *mut actorrt_future,
        timeout_ns: i64,
        timed: *mut *mut actorrt_future,
    ) -> actorrt_status;
    pub fn actorrt_future_nil() -> *mut actorrt_future;
    pub fn actorrt_future_then(
        future: *mut actorrt_future,
        promise: *mut actorrt_promise,
        continuation: actorrt_continuation,
        data: *mut ::std::os::raw::c_void,
        drop: actorrt_callback,
    ) -> actorrt_status;
    pub fn actorrt_future_then_as(
        future: *mut actorrt_future,
        actor: *mut actorrt_actor,
        promise: *mut actorrt_promise,
        continuation: actorrt_continuation,
        data: *mut ::std::os::raw::c_void,
        drop: actorrt_callback,
    ) -> actorrt_status;
    pub fn actorrt_future_then_on(
        future: *mut actorrt_future,
        executor: *mut actorrt_executor,
        promise: *mut actorrt_promise,
        continuation: actorrt_continuation,
        data: *mut ::std::os::raw::c_void,
        drop: actorrt_callback,
    ) -> actorrt_status;
    pub fn actorrt_future_when_all(
        futures: *const *mut actorrt_future,
        count: usize,
        all: *mut *mut actorrt_future,
    ) -> actorrt_status;
    pub fn actorrt_future_join(
        futures: *const *mut actorrt_future,
        count: usize,
        all: *mut *mut actorrt_future,
    ) -> actorrt_status;
    pub fn actorrt_future_when_any(
        futures: *const *mut actorrt_future,
        count: usize,
        any: *mut *mut actorrt_future,
    ) -> actorrt_status;
    pub fn actorrt_future_delay(delay_ns: i64, future: *mut *mut actorrt_future) -> actorrt_status;
    pub fn actorrt_report_unread(type_name: *const ::std::os::raw::c_char) -> actorrt_status;
    pub fn actorrt_promise_create(
        promise: *mut *mut actorrt_promise,
        future: *mut *mut actorrt_future,
    ) -> actorrt_status;
    pub fn actorrt_promise_set_value(
        promise: *mut actorrt_promise,
        value: *mut actorrt_value,
        accepted: *mut bool,
    ) -> actorrt_status;
    pub fn actorrt_promise_set_error(
        promise: *mut actorrt_promise,
        error: *mut actorrt_error,
        accepted: *mut bool,
    ) -> actorrt_status;
    pub fn actorrt_promise_refuse(
        promise: *mut actorrt_promise,
        error: *mut actorrt_error,
    ) -> actorrt_status;
    pub fn actorrt_promise_set_future(
        promise: *mut actorrt_promise,
        source: *mut actorrt_future,
    ) -> actorrt_status;
    pub fn actorrt_promise_depend_on(
        promise: *mut actorrt_promise,
        needed: *mut actorrt_future,
    ) -> actorrt_status;
    pub fn actorrt_promise_run_step(
        promise: *mut actorrt_promise,
        step: actorrt_callback,
        data: *mut ::std::os::raw::c_void,
    ) -> actorrt_status;
    pub fn actorrt_call_return(value: *mut actorrt_value) -> actorrt_status;
    pub fn actorrt_call_return_future(future: *mut actorrt_future) -> actorrt_status;
    pub fn actorrt_call_fail(error: *mut actorrt_error) -> actorrt_status;
    pub fn actorrt_call_refuse(error: *mut actorrt_error) -> actorrt_status;
    pub fn actorrt_call_blame(
        error: *mut actorrt_error,
        method: *const ::std::os::raw::c_char,
    ) -> actorrt_status;
    pub fn actorrt_call_keep(call: *mut *mut actorrt_call) -> actorrt_status;
    pub fn actorrt_call_attach(
        data: *mut ::std::os::raw::c_void,
        drop: actorrt_callback,
    ) -> actorrt_status;
    pub fn actorrt_call_defer_exit(future: *mut actorrt_future) -> actorrt_status;
    pub fn actorrt_call_begin_exclusive() -> actorrt_status;
    pub fn actorrt_call_end_exclusive() -> actorrt_status;
    pub fn actorrt_call_is_exclusive() -> bool;
    pub fn actorrt_actor_call_back(
        actor: *mut actorrt_actor,
        run: actorrt_run,
        data: *mut ::std::os::raw::c_void,
        drop: actorrt_callback,
        future: *mut *mut actorrt_future,
    ) -> actorrt_status;
    pub fn actorrt_coroutine_begin(
        promise: *mut actorrt_promise,
        in_stop_hook: bool,
        handler: actorrt_coroutine_handler,
        data: *mut ::std::os::raw::c_void,
        drop: actorrt_callback,
        id: *mut u64,
    ) -> actorrt_status;
    pub fn actorrt_coroutine_step(
        actor: *mut actorrt_actor,
        id: u64,
        step: actorrt_callback,
        data: *mut ::std::os::raw::c_void,
        ran: *mut bool,
    ) -> actorrt_status;
    pub fn actorrt_coroutine_await(future: *mut actorrt_future) -> actorrt_status;
    pub fn actorrt_coroutine_take_cancel(
        actor: *mut actorrt_actor,
        id: u64,
        taken: *mut bool,
    ) -> actorrt_status;
    pub fn actorrt_coroutine_allow_cancel(actor: *mut actorrt_actor, id: u64) -> actorrt_status;
    pub fn actorrt_coroutine_end_exclusive(actor: *mut actorrt_actor, id: u64) -> actorrt_status;
    pub fn actorrt_coroutine_end(actor: *mut actorrt_actor, id: u64) -> actorrt_status;
    pub fn actorrt_condition_create(condition: *mut *mut actorrt_condition) -> actorrt_status;
    pub fn actorrt_condition_wait(
        condition: *mut actorrt_condition,
        timeout_ns: i64,
        future: *mut *mut actorrt_future,
    ) -> actorrt_status;
    pub fn actorrt_condition_signal(
        condition: *mut actorrt_condition,
        woke: *mut bool,
    ) -> actorrt_status;
    pub fn actorrt_condition_signal_with(
        condition: *mut actorrt_condition,
        value: *mut actorrt_value,
        woke: *mut bool,
    ) -> actorrt_status;
    pub fn actorrt_condition_broadcast(
        condition: *mut actorrt_condition,
        woken: *mut usize,
    ) -> actorrt_status;
    pub fn actorrt_condition_broadcast_with(
        condition: *mut actorrt_condition,
        value: *mut actorrt_value,
        woken: *mut usize,
    ) -> actorrt_status;
    pub fn actorrt_call_receive(
        predicate: actorrt_predicate,
        data: *mut ::std::os::raw::c_void,
        drop: actorrt_callback,
        timeout_ns: i64,
        value: *mut *mut actorrt_value,
    ) -> actorrt_status;
    pub fn actorrt_call_receive_async(
        predicate: actorrt_predicate,
        data: *mut ::std::os::raw::c_void,
        drop: actorrt_callback,
        timeout_ns: i64,
        future: *mut *mut actorrt_future,
    ) -> actorrt_status;
    pub fn actorrt_call_put_back(value: *mut actorrt_value) -> actorrt_status;
    pub fn actorrt_actor_expose(
        actor: *mut actorrt_actor,
        name: *const ::std::os::raw::c_char,
        method: actorrt_method,
        data: *mut ::std::os::raw::c_void,
        drop: actorrt_callback,
    ) -> actorrt_status;
    pub fn actorrt_actor_expose_items(
        actor: *mut actorrt_actor,
        name: *const ::std::os::raw::c_char,
        method: actorrt_items_method,
        data: *mut ::std::os::raw::c_void,
        drop: actorrt_callback,
    ) -> actorrt_status;
    pub fn actorrt_ref_tell(
        target: *mut actorrt_ref,
        delivery: actorrt_delivery,
        name: *const ::std::os::raw::c_char,
        arguments: *mut actorrt_value,
    ) -> actorrt_status;
    pub fn actorrt_ref_tell_items(
        target: *mut actorrt_ref,
        delivery: actorrt_delivery,
        name: *const ::std::os::raw::c_char,
        items: *const *mut actorrt_value,
        count: usize,
    ) -> actorrt_status;
    pub fn actorrt_ref_ask(
        target: *mut actorrt_ref,
        name: *const ::std::os::raw::c_char,
        arguments: *mut actorrt_value,
        future: *mut *mut actorrt_future,
    ) -> actorrt_status;
    pub fn actorrt_ref_ask_items(
        target: *mut actorrt_ref,
        name: *const ::std::os::raw::c_char,
        items: *const *mut actorrt_value,
        count: usize,
        future: *mut *mut actorrt_future,
    ) -> actorrt_status;
    pub fn actorrt_ref_ask_urgent(
        target: *mut actorrt_ref,
        name: *const ::std::os::raw::c_char,
        items: *const *mut actorrt_value,
        count: usize,
        future: *mut *mut actorrt_future,
    ) -> actorrt_status;
    pub fn actorrt_ref_tell_async(
        target: *mut actorrt_ref,
        name: *const ::std::os::raw::c_char,
        arguments: *mut actorrt_value,
        future: *mut *mut actorrt_future,
    ) -> actorrt_status;
    pub fn actorrt_ref_tell_after(
        target: *mut actorrt_ref,
        delay_ns: i64,
        name: *const ::std::os::raw::c_char,
        arguments: *mut actorrt_value,
        timer: *mut *mut actorrt_timer,
    ) -> actorrt_status;
    pub fn actorrt_ref_tell_every(
        target: *mut actorrt_ref,
        period_ns: i64,
        name: *const ::std::os::raw::c_char,
        arguments: *mut actorrt_value,
        timer: *mut *mut actorrt_timer,
    ) -> actorrt_status;
    pub fn actorrt_ref_send(
        target: *mut actorrt_ref,
        delivery: actorrt_delivery,
        value: *mut actorrt_value,
    ) -> actorrt_status;
    pub fn actorrt_ref_stop(
        target: *mut actorrt_ref,
        exited: *mut *mut actorrt_future,
    ) -> actorrt_status;
    pub fn actorrt_ref_kill(
        target: *mut actorrt_ref,
        exited: *mut *mut actorrt_future,
    ) -> actorrt_status;
    pub fn actorrt_ref_watch(
        target: *mut actorrt_ref,
        ended: *mut *mut actorrt_future,
    ) -> actorrt_status;
    pub fn actorrt_ref_resolve(
        target: *mut actorrt_ref,
        timeout_ns: i64,
        actor: *mut *mut actorrt_actor,
    ) -> actorrt_status;
    pub fn actorrt_ref_actors(
        target: *mut actorrt_ref,
        actors: *mut *mut actorrt_value,
    ) -> actorrt_status;
    pub fn actorrt_actor_list(actors: *mut *mut actorrt_value) -> actorrt_status;
    pub fn actorrt_ref_links(
        target: *mut actorrt_ref,
        actors: *mut *mut actorrt_value,
    ) -> actorrt_status;
    pub fn actorrt_ref_is_alive(target: *mut actorrt_ref, alive: *mut bool) -> actorrt_status;
    pub fn actorrt_ref_is_keyed(target: *mut actorrt_ref, keyed: *mut bool) -> actorrt_status;
    pub fn actorrt_ref_name(
        target: *mut actorrt_ref,
        name: *mut *mut actorrt_value,
    ) -> actorrt_status;
    pub fn actorrt_ref_event_count(target: *mut actorrt_ref, count: *mut usize) -> actorrt_status;
    pub fn actorrt_ref_tell_typed(
        target: *mut actorrt_ref,
        delivery: actorrt_delivery,
        call: *const actorrt_typed_call,
    ) -> actorrt_status;
    pub fn actorrt_ref_tell_typed_async(
        target: *mut actorrt_ref,
        call: *const actorrt_typed_call,
        future: *mut *mut actorrt_future,
    ) -> actorrt_status;
    pub fn actorrt_ref_ask_typed(
        target: *mut actorrt_ref,
        call: *const actorrt_typed_call,
        future: *mut *mut actorrt_future,
    ) -> actorrt_status;
    pub fn actorrt_ref_ask_typed_urgent(
        target: *mut actorrt_ref,
        call: *const actorrt_typed_call,
        future: *mut *mut actorrt_future,
    ) -> actorrt_status;
    pub fn actorrt_ref_tell_typed_after(
        target: *mut actorrt_ref,
        delay_ns: i64,
        call: *const actorrt_typed_call,
        timer: *mut *mut actorrt_timer,
    ) -> actorrt_status;
    pub fn actorrt_ref_tell_typed_every(
        target: *mut actorrt_ref,
        period_ns: i64,
        call: *const actorrt_typed_call,
        timer: *mut *mut actorrt_timer,
    ) -> actorrt_status;
    pub fn actorrt_actor_link(
        actor: *mut actorrt_actor,
        other: *mut actorrt_actor,
    ) -> actorrt_status;
    pub fn actorrt_actor_unlink(
        actor: *mut actorrt_actor,
        other: *mut actorrt_actor,
    ) -> actorrt_status;
    pub fn actorrt_actor_trap_exits(
        actor: *mut actorrt_actor,
        handler: actorrt_exit_handler,
        data: *mut ::std::os::raw::c_void,
        drop: actorrt_callback,
    ) -> actorrt_status;
    pub fn actorrt_actor_monitor(
        actor: *mut actorrt_actor,
        target: *mut actorrt_actor,
        handler: actorrt_exit_handler,
        data: *mut ::std::os::raw::c_void,
        drop: actorrt_callback,
    ) -> actorrt_status;
    pub fn actorrt_actor_demonitor(
        actor: *mut actorrt_actor,
        target: *mut actorrt_actor,
    ) -> actorrt_status;
    pub fn actorrt_actor_is_monitoring(
        actor: *mut actorrt_actor,
        target: *mut actorrt_actor,
        monitoring: *mut bool,
    ) -> actorrt_status;
    pub fn actorrt_registry_add(
        name: *const ::std::os::raw::c_char,
        target: *mut actorrt_ref,
    ) -> actorrt_status;
    pub fn actorrt_registry_lookup(
        name: *const ::std::os::raw::c_char,
        target: *mut *mut actorrt_ref,
    ) -> actorrt_status;
    pub fn actorrt_registry_remove(name: *const ::std::os::raw::c_char) -> actorrt_status;
    pub fn actorrt_registry_names(names: *mut *mut actorrt_value) -> actorrt_status;
    pub fn actorrt_router_create(
        workers: *const *mut actorrt_ref,
        count: usize,
        routing: actorrt_routing,
        router: *mut *mut actorrt_router,
    ) -> actorrt_status;
    pub fn actorrt_router_create_with_factory(
        workers: *const *mut actorrt_ref,
        count: usize,
        routing: actorrt_routing,
        factory: actorrt_worker_factory,
        data: *mut ::std::os::raw::c_void,
        drop: actorrt_callback,
        router: *mut *mut actorrt_router,
    ) -> actorrt_status;
    pub fn actorrt_router_resize(
        router: *mut actorrt_router,
        count: usize,
        done: *mut *mut actorrt_future,
        failure: *mut *mut actorrt_error,
    ) -> actorrt_status;
    pub fn actorrt_router_size(router: *mut actorrt_router, count: *mut usize) -> actorrt_status;
    pub fn actorrt_supervisor_options_init(
        options: *mut actorrt_supervisor_options,
        size: usize,
    ) -> actorrt_status;
    pub fn actorrt_supervisor_create(
        options: *const actorrt_supervisor_options,
        supervisor: *mut *mut actorrt_supervisor,
    ) -> actorrt_status;
    pub fn actorrt_supervisor_supervise(
        supervisor: *mut actorrt_supervisor,
        restart: actorrt_restart,
        factory: actorrt_factory,
        data: *mut ::std::os::raw::c_void,
        drop: actorrt_callback,
        child: *mut *mut actorrt_supervised,
    ) -> actorrt_status;
    pub fn actorrt_supervisor_nest(
        supervisor: *mut actorrt_supervisor,
        inner: *mut actorrt_supervisor,
    ) -> actorrt_status;
    pub fn actorrt_topic_create(topic: *mut *mut actorrt_topic) -> actorrt_status;
    pub fn actorrt_topic_lookup(
        name: *const ::std::os::raw::c_char,
        topic: *mut *mut actorrt_topic,
    ) -> actorrt_status;
    pub fn actorrt_topic_subscribe(
        topic: *mut actorrt_topic,
        target: *mut actorrt_ref,
        name: *const ::std::os::raw::c_char,
        subscription: *mut *mut actorrt_subscription,
    ) -> actorrt_status;
    pub fn actorrt_topic_subscribe_typed(
        topic: *mut actorrt_topic,
        target: *mut actorrt_ref,
        context_type: u32,
        name: *const ::std::os::raw::c_char,
        method: actorrt_items_method,
        data: *mut ::std::os::raw::c_void,
        drop: actorrt_callback,
        subscription: *mut *mut actorrt_subscription,
    ) -> actorrt_status;
    pub fn actorrt_topic_subscribe_opaque(
        topic: *mut actorrt_topic,
        target: *mut actorrt_ref,
        context_type: u32,
        type_name: *const ::std::os::raw::c_char,
        read: actorrt_topic_reader,
        data: *mut ::std::os::raw::c_void,
        drop: actorrt_callback,
        subscription: *mut *mut actorrt_subscription,
    ) -> actorrt_status;
    pub fn actorrt_subscription_cancel(
        subscription: *mut actorrt_subscription,
        was_active: *mut bool,
    ) -> actorrt_status;
    pub fn actorrt_topic_publish(
        topic: *mut actorrt_topic,
        delivery: actorrt_delivery,
        items: *const *mut actorrt_value,
        count: usize,
        key: *const *mut actorrt_value,
    ) -> actorrt_status;
    pub fn actorrt_topic_publish_async(
        topic: *mut actorrt_topic,
        items: *const *mut actorrt_value,
        count: usize,
        key: *const *mut actorrt_value,
        future: *mut *mut actorrt_future,
    ) -> actorrt_status;
    pub fn actorrt_topic_subscriber_count(
        topic: *mut actorrt_topic,
        count: *mut usize,
    ) -> actorrt_status;
    pub fn actorrt_topic_is_keyed(topic: *mut actorrt_topic, is_keyed: *mut bool)
    -> actorrt_status;
    pub fn actorrt_scope_create(scope: *mut *mut actorrt_scope) -> actorrt_status;
    pub fn actorrt_scope_enter(scope: *mut actorrt_scope) -> actorrt_status;
    pub fn actorrt_scope_leave(scope: *mut actorrt_scope) -> actorrt_status;
    pub fn actorrt_scope_current(scope: *mut *mut actorrt_scope) -> actorrt_status;
    pub fn actorrt_scope_is_open(scope: *mut actorrt_scope, is_open: *mut bool) -> actorrt_status;
    pub fn actorrt_scope_close(
        scope: *mut actorrt_scope,
        timeout_ns: i64,
        closed: *mut *mut actorrt_future,
    ) -> actorrt_status;
    pub fn actorrt_scope_drain(
        scope: *mut actorrt_scope,
        timeout_ns: i64,
        drained: *mut *mut actorrt_future,
    ) -> actorrt_status;
    pub fn actorrt_scope_wait(done: *mut actorrt_future) -> actorrt_status;
    pub fn actorrt_scope_report(
        scope: *mut actorrt_scope,
        error: *mut actorrt_error,
    ) -> actorrt_status;
    pub fn actorrt_task_options_init(
        options: *mut actorrt_task_options,
        size: usize,
    ) -> actorrt_status;
    pub fn actorrt_task_create(
        options: *const actorrt_task_options,
        run: actorrt_run,
        data: *mut ::std::os::raw::c_void,
        drop: actorrt_callback,
        task: *mut *mut actorrt_task,
    ) -> actorrt_status;
    pub fn actorrt_task_describe(
        task: *mut actorrt_task,
        priority: *mut i64,
        delay_ns: *mut i64,
    ) -> actorrt_status;
    pub fn actorrt_task_run(task: *mut actorrt_task) -> actorrt_status;
    pub fn actorrt_queue_create(
        order: actorrt_order,
        size: usize,
        delay_size: usize,
        queue: *mut *mut actorrt_queue,
    ) -> actorrt_status;
    pub fn actorrt_queue_create_custom(
        push: actorrt_push,
        pop: actorrt_pop,
        clear: actorrt_callback,
        context: *mut ::std::os::raw::c_void,
        drop: actorrt_callback,
        queue: *mut *mut actorrt_queue,
    ) -> actorrt_status;
    pub fn actorrt_queue_push(
        queue: *mut actorrt_queue,
        task: *mut actorrt_task,
        timeout_ns: i64,
    ) -> actorrt_status;
    pub fn actorrt_queue_pop(
        queue: *mut actorrt_queue,
        timeout_ns: i64,
        task: *mut *mut actorrt_task,
    ) -> actorrt_status;
    pub fn actorrt_queue_clear(queue: *mut actorrt_queue) -> actorrt_status;
    pub fn actorrt_queue_sizes(
        queue: *mut actorrt_queue,
        queued: *mut usize,
        delayed: *mut usize,
    ) -> actorrt_status;
    pub fn actorrt_pool_settings_init(
        settings: *mut actorrt_pool_settings,
        size: usize,
    ) -> actorrt_status;
    pub fn actorrt_pool_options_init(
        options: *mut actorrt_pool_options,
        size: usize,
    ) -> actorrt_status;
    pub fn actorrt_pool_create(
        settings: *const actorrt_pool_settings,
        options: *const actorrt_pool_options,
        context: *mut ::std::os::raw::c_void,
        drop: actorrt_callback,
        pool: *mut *mut actorrt_pool,
    ) -> actorrt_status;
    pub fn actorrt_pool_start(pool: *mut actorrt_pool) -> actorrt_status;
    pub fn actorrt_pool_get_settings(
        pool: *mut actorrt_pool,
        settings: *mut actorrt_pool_settings,
    ) -> actorrt_status;
    pub fn actorrt_pool_set_settings(
        pool: *mut actorrt_pool,
        settings: *const actorrt_pool_settings,
    ) -> actorrt_status;
    pub fn actorrt_pool_sizes(
        pool: *mut actorrt_pool,
        threads: *mut usize,
        queued: *mut usize,
        delayed: *mut usize,
    ) -> actorrt_status;
    pub fn actorrt_pool_submit(
        pool: *mut actorrt_pool,
        options: *const actorrt_task_options,
        run: actorrt_run,
        data: *mut ::std::os::raw::c_void,
        drop: actorrt_callback,
        future: *mut *mut actorrt_future,
    ) -> actorrt_status;
    pub fn actorrt_pool_submit_async(
        pool: *mut actorrt_pool,
        options: *const actorrt_task_options,
        run: actorrt_run,
        data: *mut ::std::os::raw::c_void,
        drop: actorrt_callback,
        future: *mut *mut actorrt_future,
    ) -> actorrt_status;
    pub fn actorrt_pool_reserve(
        pool: *mut actorrt_pool,
        task_type: *const actorrt_message_type,
        message: *mut *mut actorrt_message,
        data: *mut *mut ::std::os::raw::c_void,
    ) -> actorrt_status;
    pub fn actorrt_message_commit_task(
        message: *mut actorrt_message,
        options: *const actorrt_task_options,
        future: *mut *mut actorrt_future,
    ) -> actorrt_status;
    pub fn actorrt_pool_wait(pool: *mut actorrt_pool, timeout_ns: i64) -> actorrt_status;
    pub fn actorrt_pool_stop(
        pool: *mut actorrt_pool,
        force: bool,
        stopped: *mut *mut actorrt_future,
    ) -> actorrt_status;
    pub fn actorrt_pool_join(pool: *mut actorrt_pool) -> actorrt_status;
    pub fn actorrt_value_create_tuple(
        fields: *const actorrt_field,
        count: usize,
        value: *mut *mut actorrt_value,
    ) -> actorrt_status;
    pub fn actorrt_value_is_tuple(value: *mut actorrt_value, result: *mut bool) -> actorrt_status;
    pub fn actorrt_value_count(value: *mut actorrt_value, result: *mut usize) -> actorrt_status;
    pub fn actorrt_value_item(
        value: *mut actorrt_value,
        index: usize,
        result: *mut *mut actorrt_value,
    ) -> actorrt_status;
    pub fn actorrt_space_options_init(
        options: *mut actorrt_space_options,
        size: usize,
    ) -> actorrt_status;
    pub fn actorrt_space_create(
        options: *const actorrt_space_options,
        space: *mut *mut actorrt_space,
    ) -> actorrt_status;
    pub fn actorrt_space_retrieval(
        space: *mut actorrt_space,
        retrieval: *mut actorrt_retrieval,
    ) -> actorrt_status;
    pub fn actorrt_space_put(
        space: *mut actorrt_space,
        fields: *const actorrt_field,
        count: usize,
        timeout_ns: i64,
    ) -> actorrt_status;
    pub fn actorrt_space_put_async(
        space: *mut actorrt_space,
        fields: *const actorrt_field,
        count: usize,
        timeout_ns: i64,
        future: *mut *mut actorrt_future,
    ) -> actorrt_status;
    pub fn actorrt_space_get(
        space: *mut actorrt_space,
        fields: *const actorrt_field,
        count: usize,
        timeout_ns: i64,
        tuple: *mut *mut actorrt_value,
    ) -> actorrt_status;
    pub fn actorrt_space_getp(
        space: *mut actorrt_space,
        fields: *const actorrt_field,
        count: usize,
        tuple: *mut *mut actorrt_value,
    ) -> actorrt_status;
    pub fn actorrt_space_get_async(
        space: *mut actorrt_space,
        fields: *const actorrt_field,
        count: usize,
        timeout_ns: i64,
        future: *mut *mut actorrt_future,
    ) -> actorrt_status;
    pub fn actorrt_space_get_all(
        space: *mut actorrt_space,
        fields: *const actorrt_field,
        count: usize,
        tuples: *mut *mut actorrt_value,
    ) -> actorrt_status;
    pub fn actorrt_space_give_back(
        space: *mut actorrt_space,
        taken: *mut actorrt_value,
    ) -> actorrt_status;
    pub fn actorrt_space_query(
        space: *mut actorrt_space,
        fields: *const actorrt_field,
        count: usize,
        timeout_ns: i64,
        tuple: *mut *mut actorrt_value,
    ) -> actorrt_status;
    pub fn actorrt_space_queryp(
        space: *mut actorrt_space,
        fields: *const actorrt_field,
        count: usize,
        tuple: *mut *mut actorrt_value,
    ) -> actorrt_status;
    pub fn actorrt_space_query_async(
        space: *mut actorrt_space,
        fields: *const actorrt_field,
        count: usize,
        timeout_ns: i64,
        future: *mut *mut actorrt_future,
    ) -> actorrt_status;
    pub fn actorrt_space_query_all(
        space: *mut actorrt_space,
        fields: *const actorrt_field,
        count: usize,
        tuples: *mut *mut actorrt_value,
    ) -> actorrt_status;
    pub fn actorrt_space_size(space: *mut actorrt_space, size: *mut usize) -> actorrt_status;
    pub fn actorrt_space_close(space: *mut actorrt_space) -> actorrt_status;
    pub fn actorrt_space_register(
        name: *const ::std::os::raw::c_char,
        space: *mut actorrt_space,
    ) -> actorrt_status;
    pub fn actorrt_space_lookup(
        name: *const ::std::os::raw::c_char,
        space: *mut *mut actorrt_space,
    ) -> actorrt_status;
    pub fn actorrt_space_unregister(name: *const ::std::os::raw::c_char) -> actorrt_status;
    pub fn actorrt_loop_current(event_loop: *mut *mut actorrt_loop) -> actorrt_status;
    pub fn actorrt_loop_of_actor(
        actor: *mut actorrt_actor,
        event_loop: *mut *mut actorrt_loop,
    ) -> actorrt_status;
    pub fn actorrt_loop_run(event_loop: *mut actorrt_loop) -> actorrt_status;
    pub fn actorrt_loop_run_forever(event_loop: *mut actorrt_loop) -> actorrt_status;
    pub fn actorrt_loop_run_once(
        event_loop: *mut actorrt_loop,
        timeout_ns: i64,
        callbacks: *mut usize,
    ) -> actorrt_status;
    pub fn actorrt_loop_run_while(
        event_loop: *mut actorrt_loop,
        condition: ::std::option::Option<
            unsafe extern "C" fn(data: *mut ::std::os::raw::c_void) -> bool,
        >,
        data: *mut ::std::os::raw::c_void,
    ) -> actorrt_status;
    pub fn actorrt_loop_stop(event_loop: *mut actorrt_loop) -> actorrt_status;
    pub fn actorrt_loop_close(event_loop: *mut actorrt_loop) -> actorrt_status;
    pub fn actorrt_loop_executor(
        event_loop: *mut actorrt_loop,
        executor: *mut *mut actorrt_executor,
    ) -> actorrt_status;
    pub fn actorrt_loop_descriptor(
        event_loop: *mut actorrt_loop,
        descriptor: *mut ::std::os::raw::c_int,
    ) -> actorrt_status;
    pub fn actorrt_loop_next_timeout(
        event_loop: *mut actorrt_loop,
        timeout_ns: *mut i64,
    ) -> actorrt_status;
    pub fn actorrt_loop_post(
        event_loop: *mut actorrt_loop,
        run: actorrt_run,
        data: *mut ::std::os::raw::c_void,
        drop: actorrt_callback,
    ) -> actorrt_status;
    pub fn actorrt_loop_reserve(
        event_loop: *mut actorrt_loop,
        call_type: *const actorrt_message_type,
        message: *mut *mut actorrt_message,
        data: *mut *mut ::std::os::raw::c_void,
    ) -> actorrt_status;
    pub fn actorrt_loop_call_later(
        event_loop: *mut actorrt_loop,
        delay_ns: i64,
        run: actorrt_run,
        data: *mut ::std::os::raw::c_void,
        drop: actorrt_callback,
        timer: *mut *mut actorrt_timer,
    ) -> actorrt_status;
    pub fn actorrt_loop_call_every(
        event_loop: *mut actorrt_loop,
        period_ns: i64,
        run: actorrt_run,
        data: *mut ::std::os::raw::c_void,
        drop: actorrt_callback,
        timer: *mut *mut actorrt_timer,
    ) -> actorrt_status;
    pub fn actorrt_loop_watch_fd(
        event_loop: *mut actorrt_loop,
        descriptor: ::std::os::raw::c_int,
        readiness: u32,
        handler: actorrt_event_handler,
        data: *mut ::std::os::raw::c_void,
        drop: actorrt_callback,
        watcher: *mut *mut actorrt_watcher,
    ) -> actorrt_status;
    pub fn actorrt_loop_watch_signal(
        event_loop: *mut actorrt_loop,
        signal: ::std::os::raw::c_int,
        handler: actorrt_event_handler,
        data: *mut ::std::os::raw::c_void,
        drop: actorrt_callback,
        watcher: *mut *mut actorrt_watcher,
    ) -> actorrt_status;
    pub fn actorrt_loop_watch_path(
        event_loop: *mut actorrt_loop,
        path: *const ::std::os::raw::c_char,
        handler: actorrt_event_handler,
        data: *mut ::std::os::raw::c_void,
        drop: actorrt_callback,
        watcher: *mut *mut actorrt_watcher,
    ) -> actorrt_status;
    pub fn actorrt_loop_follow_file(
        event_loop: *mut actorrt_loop,
        path: *const ::std::os::raw::c_char,
        from_start: bool,
        handler: actorrt_event_handler,
        data: *mut ::std::os::raw::c_void,
        drop: actorrt_callback,
        watcher: *mut *mut actorrt_watcher,
    ) -> actorrt_status;
    pub fn actorrt_watcher_stop(watcher: *mut actorrt_watcher) -> actorrt_status;
    pub fn actorrt_loop_watch_inactivity(
        event_loop: *mut actorrt_loop,
        timeout_ns: i64,
        handler: actorrt_event_handler,
        data: *mut ::std::os::raw::c_void,
        drop: actorrt_callback,
        inactivity: *mut *mut actorrt_inactivity,
    ) -> actorrt_status;
    pub fn actorrt_inactivity_reset(inactivity: *mut actorrt_inactivity) -> actorrt_status;
    pub fn actorrt_inactivity_set(
        inactivity: *mut actorrt_inactivity,
        timeout_ns: i64,
    ) -> actorrt_status;
    pub fn actorrt_inactivity_stop(inactivity: *mut actorrt_inactivity) -> actorrt_status;
    pub fn actorrt_tls_options_init(
        options: *mut actorrt_tls_options,
        size: usize,
    ) -> actorrt_status;
    pub fn actorrt_tls_server(
        options: *const actorrt_tls_options,
        tls: *mut *mut actorrt_tls,
    ) -> actorrt_status;
    pub fn actorrt_tls_client(
        options: *const actorrt_tls_options,
        tls: *mut *mut actorrt_tls,
    ) -> actorrt_status;
    pub fn actorrt_stream_peer_certificate(
        stream: *mut actorrt_stream,
        der: *mut *const u8,
        size: *mut usize,
    ) -> actorrt_status;
    pub fn actorrt_stream_peer_common_name(
        stream: *mut actorrt_stream,
        name: *mut *const ::std::os::raw::c_char,
    ) -> actorrt_status;
    pub fn actorrt_stream_peer_name(
        stream: *mut actorrt_stream,
        index: usize,
        name: *mut *const ::std::os::raw::c_char,
    ) -> actorrt_status;
    pub fn actorrt_stream_alpn(
        stream: *mut actorrt_stream,
        protocol: *mut *const ::std::os::raw::c_char,
    ) -> actorrt_status;
    pub fn actorrt_stream_options_init(
        options: *mut actorrt_stream_options,
        size: usize,
    ) -> actorrt_status;
    pub fn actorrt_loop_connect(
        event_loop: *mut actorrt_loop,
        host: *const ::std::os::raw::c_char,
        port: u16,
        options: *const actorrt_stream_options,
        stream: *mut *mut actorrt_stream,
    ) -> actorrt_status;
    pub fn actorrt_loop_connect_unix(
        event_loop: *mut actorrt_loop,
        path: *const ::std::os::raw::c_char,
        options: *const actorrt_stream_options,
        stream: *mut *mut actorrt_stream,
    ) -> actorrt_status;
    pub fn actorrt_loop_connect_abstract(
        event_loop: *mut actorrt_loop,
        name: *const ::std::os::raw::c_void,
        size: usize,
        options: *const actorrt_stream_options,
        stream: *mut *mut actorrt_stream,
    ) -> actorrt_status;
    pub fn actorrt_loop_adopt(
        event_loop: *mut actorrt_loop,
        descriptor: ::std::os::raw::c_int,
        options: *const actorrt_stream_options,
        stream: *mut *mut actorrt_stream,
    ) -> actorrt_status;
    pub fn actorrt_stream_set_handler(
        stream: *mut actorrt_stream,
        kind: actorrt_event_kind,
        handler: actorrt_event_handler,
        data: *mut ::std::os::raw::c_void,
        drop: actorrt_callback,
    ) -> actorrt_status;
    pub fn actorrt_stream_frame_raw(stream: *mut actorrt_stream) -> actorrt_status;
    pub fn actorrt_stream_frame_by_delimiter(
        stream: *mut actorrt_stream,
        delimiter: *const ::std::os::raw::c_void,
        size: usize,
    ) -> actorrt_status;
    pub fn actorrt_stream_frame_by_length(
        stream: *mut actorrt_stream,
        width: usize,
        little_endian: bool,
    ) -> actorrt_status;
    pub fn actorrt_stream_frame_by_function(
        stream: *mut actorrt_stream,
        measure: ::std::option::Option<
            unsafe extern "C" fn(
                data: *mut ::std::os::raw::c_void,
                bytes: *const ::std::os::raw::c_char,
                size: usize,
            ) -> i64,
        >,
        data: *mut ::std::os::raw::c_void,
        drop: actorrt_callback,
    ) -> actorrt_status;
    pub fn actorrt_stream_deliver_to(
        stream: *mut actorrt_stream,
        actor: *mut actorrt_actor,
    ) -> actorrt_status;
    pub fn actorrt_stream_write(
        stream: *mut actorrt_stream,
        bytes: *const ::std::os::raw::c_void,
        size: usize,
    ) -> actorrt_status;
    pub fn actorrt_stream_write_frame(
        stream: *mut actorrt_stream,
        bytes: *const ::std::os::raw::c_void,
        size: usize,
    ) -> actorrt_status;
    pub fn actorrt_stream_try_write(
        stream: *mut actorrt_stream,
        bytes: *const ::std::os::raw::c_void,
        size: usize,
    ) -> actorrt_status;
    pub fn actorrt_stream_try_write_frame(
        stream: *mut actorrt_stream,
        bytes: *const ::std::os::raw::c_void,
        size: usize,
    ) -> actorrt_status;
    pub fn actorrt_stream_unsent(stream: *mut actorrt_stream, size: *mut usize) -> actorrt_status;
    pub fn actorrt_stream_set_paused(stream: *mut actorrt_stream, paused: bool) -> actorrt_status;
    pub fn actorrt_stream_close_write(stream: *mut actorrt_stream) -> actorrt_status;
    pub fn actorrt_stream_close(stream: *mut actorrt_stream) -> actorrt_status;
    pub fn actorrt_stream_close_after_handlers(stream: *mut actorrt_stream) -> actorrt_status;
    pub fn actorrt_stream_abort(stream: *mut actorrt_stream) -> actorrt_status;
    pub fn actorrt_stream_address(
        stream: *mut actorrt_stream,
        of_peer: bool,
        address: *mut actorrt_address,
    ) -> actorrt_status;
    pub fn actorrt_loop_listen(
        event_loop: *mut actorrt_loop,
        host: *const ::std::os::raw::c_char,
        port: u16,
        options: *const actorrt_stream_options,
        handler: actorrt_event_handler,
        data: *mut ::std::os::raw::c_void,
        drop: actorrt_callback,
        listener: *mut *mut actorrt_listener,
    ) -> actorrt_status;
    pub fn actorrt_loop_listen_unix(
        event_loop: *mut actorrt_loop,
        path: *const ::std::os::raw::c_char,
        options: *const actorrt_stream_options,
        handler: actorrt_event_handler,
        data: *mut ::std::os::raw::c_void,
        drop: actorrt_callback,
        listener: *mut *mut actorrt_listener,
    ) -> actorrt_status;
    pub fn actorrt_loop_listen_abstract(
        event_loop: *mut actorrt_loop,
        name: *const ::std::os::raw::c_void,
        size: usize,
        options: *const actorrt_stream_options,
        handler: actorrt_event_handler,
        data: *mut ::std::os::raw::c_void,
        drop: actorrt_callback,
        listener: *mut *mut actorrt_listener,
    ) -> actorrt_status;
    pub fn actorrt_listener_address(
        listener: *mut actorrt_listener,
        address: *mut actorrt_address,
    ) -> actorrt_status;
    pub fn actorrt_listener_close(listener: *mut actorrt_listener) -> actorrt_status;
    pub fn actorrt_loop_bind_udp(
        event_loop: *mut actorrt_loop,
        host: *const ::std::os::raw::c_char,
        port: u16,
        handler: actorrt_event_handler,
        data: *mut ::std::os::raw::c_void,
        drop: actorrt_callback,
        udp: *mut *mut actorrt_udp,
    ) -> actorrt_status;
    pub fn actorrt_loop_bind_udp_with(
        event_loop: *mut actorrt_loop,
        host: *const ::std::os::raw::c_char,
        port: u16,
        bind_flags: u64,
        handler: actorrt_event_handler,
        data: *mut ::std::os::raw::c_void,
        drop: actorrt_callback,
        udp: *mut *mut actorrt_udp,
    ) -> actorrt_status;
    pub fn actorrt_udp_send(
        udp: *mut actorrt_udp,
        host: *const ::std::os::raw::c_char,
        port: u16,
        bytes: *const ::std::os::raw::c_void,
        size: usize,
    ) -> actorrt_status;
    pub fn actorrt_udp_try_send(
        udp: *mut actorrt_udp,
        host: *const ::std::os::raw::c_char,
        port: u16,
        bytes: *const ::std::os::raw::c_void,
        size: usize,
    ) -> actorrt_status;
    pub fn actorrt_udp_address(
        udp: *mut actorrt_udp,
        address: *mut actorrt_address,
    ) -> actorrt_status;
    pub fn actorrt_udp_close(udp: *mut actorrt_udp) -> actorrt_status;
    pub fn actorrt_simulation_options_init(
        options: *mut actorrt_simulation_options,
        size: usize,
    ) -> actorrt_status;
    pub fn actorrt_simulation_create(
        options: *const actorrt_simulation_options,
        simulation: *mut *mut actorrt_simulation,
    ) -> actorrt_status;
    pub fn actorrt_simulation_executor(
        simulation: *mut actorrt_simulation,
        executor: *mut *mut actorrt_executor,
    ) -> actorrt_status;
    pub fn actorrt_simulation_current() -> *mut actorrt_executor;
    pub fn actorrt_simulation_run(simulation: *mut actorrt_simulation) -> actorrt_status;
    pub fn actorrt_simulation_advance(
        simulation: *mut actorrt_simulation,
        time_ns: i64,
    ) -> actorrt_status;
    pub fn actorrt_simulation_describe(
        simulation: *mut actorrt_simulation,
        seed: *mut u64,
        now_ns: *mut i64,
    ) -> actorrt_status;
    pub fn actorrt_simulation_close(simulation: *mut actorrt_simulation) -> actorrt_status;
    pub fn actorrt_simulation_explore(
        options: *const actorrt_simulation_options,
        count: u64,
        body: ::std::option::Option<
            unsafe extern "C" fn(
                data: *mut ::std::os::raw::c_void,
                simulation: *mut actorrt_simulation,
            ) -> *mut actorrt_error,
        >,
        data: *mut ::std::os::raw::c_void,
        seed: *mut u64,
        failure: *mut *mut actorrt_error,
    ) -> actorrt_status;
    pub fn actorrt_now() -> i64;
    pub fn actorrt_debug_set(enabled: bool);
    pub fn actorrt_site_is_wanted() -> bool;
    pub fn actorrt_site_announce(site: *const actorrt_site);
    pub fn actorrt_cause_current(cause: *mut *mut actorrt_cause) -> actorrt_status;
    pub fn actorrt_cause_run(
        cause: *mut actorrt_cause,
        callback: actorrt_callback,
        data: *mut ::std::os::raw::c_void,
    ) -> actorrt_status;
    pub fn actorrt_trace_start(
        path: *const ::std::os::raw::c_char,
        max_turns: usize,
    ) -> actorrt_status;
    pub fn actorrt_trace_stop() -> actorrt_status;
    pub fn actorrt_dump(
        format: actorrt_dump_format,
        text: *mut *mut actorrt_value,
    ) -> actorrt_status;
    pub fn actorrt_dump_with_backtraces(
        format: actorrt_dump_format,
        backtraces: actorrt_backtraces,
        context: *mut ::std::os::raw::c_void,
        drop: actorrt_callback,
        text: *mut *mut actorrt_value,
    ) -> actorrt_status;
    pub fn actorrt_dump_print();
    pub fn actorrt_metrics(text: *mut *mut actorrt_value) -> actorrt_status;
    pub fn actorrt_metrics_class(
        name: *const ::std::os::raw::c_char,
        class_id: *mut u32,
    ) -> actorrt_status;
    pub fn actorrt_long_turn_set_limit(limit_ns: i64);
}
