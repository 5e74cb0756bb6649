//! From a key or an id to the thread's entry for it, which is made if it is new.
//!
//! Once the budget has no room for new rows, a new key goes to an *overflow* entry for its kind
//! instead. So its time still reaches the totals, and the loss is counted.

use opmeter_model::{Kind, Loss};

use crate::identity::{Id, OVERFLOW, Role, Scope, SpanKey, Status, Terminated};
use crate::shared::Shared;
use crate::thread::{Current, Entry, Span, sequence_of};

impl<'r> Current<'r> {
    /// The entry for an event: its own, or else an overflow entry. It becomes the next guess.
    pub fn resolve(self, scope: Scope, key: &SpanKey<&[u8]>) -> Option<&'r Entry<'r>> {
        let entry = self.own_entry(scope, key).or_else(|| self.overflow_entry(scope, key))?;
        self.cache.learn(entry);
        Some(entry)
    }

    /// As [`Self::resolve`], for a run that has a variant.
    pub(super) fn resolve_variant(self, run: &SpanKey<&[u8]>, variant: &[u8]) -> Option<&'r Entry<'r>> {
        let mut name = self.spare_name.take();
        name.clear();
        let entry = if self.context().budget.reserve(&mut name, run.name.len() + 1 + variant.len()).is_some()
        {
            [run.name, &[0], variant].into_iter().for_each(|part| name.extend_from_slice(part));
            self.resolve(self.scope(), &SpanKey { index: run.name.len() as i64, ..run.with_name(&name[..]) })
        } else {
            self.overflow_entry(self.scope(), run)
        };
        self.spare_name.set(name);
        entry
    }

    pub fn own_entry(self, scope: Scope, key: &SpanKey<&[u8]>) -> Option<&'r Entry<'r>> {
        let known = self.cache.find(scope, key).or_else(|| self.cache.find(scope.without_callers(), key));
        known.or_else(
            || if self.context().budget.has_room_for_rows() { self.create(scope, key) } else { None },
        )
    }

    #[cold]
    fn overflow_entry(self, scope: Scope, key: &SpanKey<&[u8]>) -> Option<&'r Entry<'r>> {
        let (role, scope) = match key.role {
            Role::Status(status) => (
                Role::Status(Status { source: 0, code: status.is_failure().into() }),
                scope.without_callers(),
            ),
            Role::Run(_) => (key.role, Scope::ROOT),
            role => (role, scope.without_callers()),
        };
        let key = SpanKey::unindexed(OVERFLOW, key.kind).with_role(role);
        let entry = self.cache.find(scope, &key).or_else(|| self.create(scope, &key));
        self.context().count(if entry.is_some() { Loss::Overflow } else { Loss::OutOfMemory });
        entry
    }

    #[cold]
    fn create(self, scope: Scope, key: &SpanKey<&[u8]>) -> Option<&'r Entry<'r>> {
        let context = self.context();
        let Shared { arena, budget, options, .. } = &**context;
        let run_order = sequence_of(self.lane().next_token()).wrapping_sub(self.order_origin.get());
        let is_step = key.role.is_span() && key.kind != Kind::Pass && (options.is_step)(key.kind, key.name);
        let mut totals = self.lane().lock_totals();
        let (placement, name) = context.catalog.lock().place(scope.unmarked(), key, arena, budget)?;
        let tag = totals.tag_for(key, &placement, is_step, run_order.into(), budget)?;
        self.cache.follow_stats(&totals.hot);
        self.cache.insert(key.with_name(name), &placement, (tag, is_step), &totals, arena, budget)
    }

    /// Gives run order 0 to the first step after the begin of `run`.
    #[inline(always)]
    pub(super) fn restart_run_order(self, run: Span) {
        self.order_origin.set(sequence_of(run).wrapping_add(1));
    }

    /// `None`, with the misuse counted, for an id that was never registered.
    pub(super) fn key_of_id(self, id: Id) -> Option<SpanKey<Terminated<'r>>> {
        if let Some(key) = self.cache.key_of_id(id) {
            return Some(key);
        }
        let context = self.context();
        let totals = self.lane().lock_totals();
        let Some(key) = context.catalog.lock().key_of_id(id) else {
            context.count(Loss::InvalidArgument);
            return None;
        };
        self.cache.remember_id(id, key, &totals, &context.budget);
        Some(key)
    }

    /// Whether a begin of `id` here would find its entry in the cache.
    pub(super) fn knows_id(self, id: Id) -> bool {
        let entry =
            |key: SpanKey<Terminated>| self.cache.find(self.scope(), &key.with_name(key.name.bytes()));
        self.cache.key_of_id(id).and_then(entry).is_some()
    }

    pub(super) fn resolve_id(self, id: Id, key: &SpanKey<Terminated>) -> Option<&'r Entry<'r>> {
        if let Some(guess) = self.cache.guess().filter(|guess| guess.fits_id(id, self.scope())) {
            self.cache.confirm(guess);
            return Some(guess);
        }
        let key = key.with_name(key.name.bytes());
        let entry = self.resolve(self.scope(), &key)?;
        // An overflow entry stands for many ids.
        if entry.has_key(&key) {
            entry.id.set(id);
        }
        Some(entry)
    }
}
