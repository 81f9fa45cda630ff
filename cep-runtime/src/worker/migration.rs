//! Moving an operator while events flow.
//!
//! The old host sends the operator's state together with the ends of its edges, so the cut is
//! exact. From then on it passes on whatever still reaches it, and the numbers on the edges put
//! packets that came by the old way and by the new back in order. No sender has to stop or agree.

use cep_dsl::{Fault, KeyGroups, OperatorId};

use super::edge::Edges;
use super::{Placed, Route, Wire, Worker};

impl Worker {
    pub(super) fn hand_over(&mut self, operator: OperatorId, route: Route) -> Result<(), Fault> {
        let is_current = route.epoch > self.routes[operator.0].epoch;
        let Some(Placed { mut stage, edges, .. }) = self.placed[operator.0].take_if(|_| is_current)
        else {
            return Ok(());
        };
        self.busy_with = operator;
        let state = stage.release(&KeyGroups::ALL)?;
        self.routes[operator.0] = route;
        self.send(route.host, Wire::Install { operator, route, state, edges })
    }

    pub(super) fn install(
        &mut self,
        operator: OperatorId,
        route: Route,
        state: &[u8],
        edges: Edges,
    ) -> Result<(), Fault> {
        self.busy_with = operator;
        let mut stage = self.query.plan[operator].start();
        stage.adopt(state)?;
        self.placed[operator.0] = Some(Placed { stage, edges, waiting: true });
        self.routes[operator.0] = route;
        self.runnable.insert(operator);

        let mut hosts = self.query.hosts_involved();
        if !hosts.contains(&self.query.consumer) {
            hosts.push(self.query.consumer);
        }
        hosts.into_iter().try_for_each(|host| self.send(host, Wire::Moved { operator, route }))
    }

    pub(super) fn learn(&mut self, operator: OperatorId, route: Route) {
        self.routes[operator.0] = self.routes[operator.0].max(route);
        if self.host == self.query.consumer {
            self.query.confirm_move(operator, route);
        }
    }
}
