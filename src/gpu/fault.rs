//! Turns what wgpu reports by callback or by panic into errors.

use std::cell::Cell;
use std::fmt::Display;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, OnceLock};

use itertools::Itertools;

use crate::error::{Error, Result};

/// A fault staged on purpose, to see that it is caught.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sabotage {
    /// The device is destroyed as work is submitted.
    LostDevice,
    /// Scan kernels overlook the last instant that they are given.
    WrongKernel,
    /// Buffers larger than this many bytes cannot be allocated.
    OutOfMemory(u64),
}

/// The first thing that went wrong on a device. All later work fails with it.
#[derive(Clone, Debug)]
pub(super) struct Faults {
    adapter: Arc<str>,
    first: Arc<OnceLock<Error>>,
}

impl Faults {
    pub fn watch(device: &wgpu::Device, adapter: &str) -> Self {
        let faults = Self { adapter: adapter.into(), first: Arc::default() };
        let (lost, refused) = (faults.clone(), faults.clone());
        device.set_device_lost_callback(move |_, message| {
            lost.record(format!("the device was lost {message}"));
        });
        device.on_uncaptured_error(Arc::new(move |error| drop(refused.record(error))));
        faults
    }

    /// Returns the first fault, which later ones only follow from.
    pub fn record(&self, cause: impl Display) -> Error {
        let cause = cause.to_string().split_whitespace().join(" ");
        let describe = || format!("the GPU ({}) failed: {cause}; --engine cpu does without it", self.adapter);
        self.first.get_or_init(|| Error::new(describe())).clone()
    }

    /// Runs calls to wgpu, unless or until there is a fault.
    pub fn guard<T>(&self, calls: impl FnOnce() -> T) -> Result<T> {
        let check = || self.first.get().cloned().map_or(Ok(()), Err);
        check()?;
        let outcome = without_panic(calls).map_err(|cause| self.record(cause))?;
        check().map(|()| outcome)
    }
}

thread_local! {
    /// Whether a panic on this thread will be caught, and reported as an error.
    static QUIET: Cell<bool> = const { Cell::new(false) };
}

/// Keeps the panics that become errors from being printed too. The hook belongs to the whole
/// process, so only the command installs it, and the library leaves its host's alone.
pub fn silence_caught_panics() {
    let usual = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        if !QUIET.get() {
            usual(info);
        }
    }));
}

/// wgpu panics when a driver fails under a wait. This returns the panic's text.
pub(super) fn without_panic<T>(calls: impl FnOnce() -> T) -> Result<T, String> {
    let was_quiet = QUIET.replace(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(calls));
    QUIET.set(was_quiet);
    outcome.map_err(|payload| match payload.downcast::<String>() {
        Ok(text) => *text,
        Err(other) => other.downcast_ref::<&str>().map_or("wgpu gave up", |text| text).to_owned(),
    })
}
