//! Subgroup operations, over the active threads of a workgroup.

use naga::{
    BallotFindBitOrder, BinaryOperator, CollectiveOperation, Expression, GatherMode, Handle, ScalarKind,
    SubgroupOperation,
};

use super::memory::Value;
use super::scalar::{self, Binary};

/// The expression that picks the lane of a gather.
pub fn operand(mode: GatherMode) -> Option<Handle<Expression>> {
    use GatherMode::*;
    match mode {
        Broadcast(lane) | Shuffle(lane) | ShuffleDown(lane) | ShuffleUp(lane) | ShuffleXor(lane)
        | QuadBroadcast(lane) => Some(lane),
        BroadcastFirst | QuadSwap(_) => None,
    }
}

pub struct Subgroups<'a> {
    pub size: usize,
    pub threads: usize,
    pub active: &'a [usize],
}

impl Subgroups<'_> {
    /// Builds a value, by a call for each component and each subgroup's active threads.
    fn build(&self, components: usize, mut fill: impl FnMut(usize, &[usize], &mut [u32])) -> Value {
        let mut words = vec![0; components * self.threads];
        for (component, row) in words.chunks_mut(self.threads).enumerate() {
            self.active
                .chunk_by(|a, b| a / self.size == b / self.size)
                .for_each(|lanes| fill(component, lanes, row));
        }
        Value::new(self.threads, words)
    }

    pub fn ballot(&self, votes: Option<&Value>) -> Value {
        self.build(4, |component, lanes, row| {
            let voters = lanes.iter().filter(|&&thread| votes.is_none_or(|votes| votes.get(0, thread) != 0));
            let bits = voters.map(|thread| thread % self.size).filter(|lane| lane / 32 == component);
            let ballot = bits.fold(0, |ballot, lane| ballot | 1 << (lane % 32));
            lanes.iter().for_each(|&thread| row[thread] = ballot);
        })
    }

    pub fn find_bit(&self, order: BallotFindBitOrder, ballot: &Value) -> Value {
        Value::from_fn(self.threads, 1, |_, thread| {
            let mut set = (0..self.size).filter(|lane| ballot.get(lane / 32, thread) >> (lane % 32) & 1 != 0);
            let found = if order == BallotFindBitOrder::Lsb { set.next() } else { set.next_back() };
            found.map_or(u32::MAX, |lane| lane as u32)
        })
    }

    pub fn collect(
        &self,
        operation: SubgroupOperation,
        how: CollectiveOperation,
        kind: ScalarKind,
        value: &Value,
    ) -> Value {
        let combine = combiner(operation, kind);
        // WGSL has exclusive scans of sums and products only.
        let identity =
            scalar::convert(ScalarKind::Uint, kind)(u32::from(operation == SubgroupOperation::Mul));
        self.build(value.components(), |component, lanes, row| {
            let mut total = None;
            for &thread in lanes {
                let (before, word) = (total, value.get(component, thread));
                total = Some(before.map_or(word, |before| combine(before, word)));
                row[thread] = if how == CollectiveOperation::ExclusiveScan { before } else { total }
                    .unwrap_or(identity);
            }
            if how == CollectiveOperation::Reduce {
                lanes.iter().for_each(|&thread| row[thread] = total.unwrap_or(identity));
            }
        })
    }

    /// A lane that is absent or idle has no defined value, and gives zero here.
    pub fn gather(&self, mode: GatherMode, operand: Option<&Value>, value: &Value) -> Value {
        self.build(value.components(), |component, lanes, row| {
            for &thread in lanes {
                let lane = thread % self.size;
                let operand = operand.map_or(0, |operand| operand.get(0, thread) as usize);
                let from = match mode {
                    GatherMode::BroadcastFirst => lanes[0] % self.size,
                    GatherMode::Broadcast(_) | GatherMode::Shuffle(_) => operand,
                    GatherMode::ShuffleDown(_) => lane.saturating_add(operand),
                    GatherMode::ShuffleUp(_) => lane.wrapping_sub(operand),
                    GatherMode::ShuffleXor(_) => lane ^ operand,
                    GatherMode::QuadBroadcast(_) => lane & !3 | operand & 3,
                    GatherMode::QuadSwap(direction) => lane ^ (direction as usize + 1),
                };
                let from = (thread - lane).saturating_add(from);
                row[thread] = lanes.binary_search(&from).map_or(0, |_| value.get(component, from));
            }
        })
    }
}

fn combiner(operation: SubgroupOperation, kind: ScalarKind) -> Binary {
    let operator = match operation {
        SubgroupOperation::Min => return scalar::min(kind),
        SubgroupOperation::Max => return scalar::max(kind),
        SubgroupOperation::All | SubgroupOperation::And => BinaryOperator::And,
        SubgroupOperation::Any | SubgroupOperation::Or => BinaryOperator::InclusiveOr,
        SubgroupOperation::Xor => BinaryOperator::ExclusiveOr,
        SubgroupOperation::Add => BinaryOperator::Add,
        SubgroupOperation::Mul => BinaryOperator::Multiply,
    };
    scalar::binary(operator, kind)
}
