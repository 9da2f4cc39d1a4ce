//! One client of a run: its connection, its pace, and which errors it may meet.

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use basaltdb_client::{Client, ClientOptions, Error};
use basaltdb_model::Address;
use basaltdb_runtime::time;

use super::Run;
use super::shape::Profile;
use crate::dice::Dice;
use crate::{Exhibit, Property, Violation};

pub(super) type Checked<T = ()> = Result<T, Violation>;

pub(super) struct Actor {
    pub run: Arc<Run>,
    pub index: usize,
    pub profile: Profile,
    pub dice: Dice,
    /// When it set about its present call.
    turn_began: Duration,
    addresses: Vec<Address>,
    client: Option<Client>,
}

impl Actor {
    pub fn new(run: Arc<Run>, index: usize, profile: Profile, addresses: &[Address]) -> Self {
        let dice = Dice::new(run.seed, &format!("client {index}"));
        let (turn_began, addresses) = (time::now() - run.started, addresses.to_vec());
        Self { run, index, profile, dice, turn_began, addresses, client: None }
    }

    pub fn elapsed(&self) -> Duration {
        time::now() - self.run.started
    }

    /// Notes that the calls from here on belong together, for [`Self::exhibit`].
    pub fn begin_turn(&mut self) {
        self.turn_began = self.elapsed();
    }

    /// The call that has just returned.
    pub fn exhibit(&self, text: String, is_culprit: bool) -> Exhibit {
        let (invoked, returned) = (self.turn_began, Some(self.elapsed()));
        Exhibit { client: self.index, invoked, returned, text, is_culprit }
    }

    /// Names the call that has just returned as the culprit, unless the violation has one.
    pub fn blame(&self, violation: Violation) -> Violation {
        let lacks_culprit = !violation.calls.iter().any(|call| call.is_culprit);
        let culprit = lacks_culprit.then(|| self.exhibit(violation.summary.clone(), true));
        violation.exhibiting(culprit)
    }

    /// Counts an answer about a side table that was found to be right.
    pub fn count_side_answer(&self) {
        self.run.state.lock().side_answers += 1;
    }

    /// Thinks, then gives the client for the next call. `None` means that the run has stopped.
    pub async fn next_turn(&mut self) -> Option<Client> {
        loop {
            let mut pause = self.dice.around(self.profile.think_time);
            if let Some(beat) = self.run.shape.beat {
                let wake = self.elapsed() + pause;
                let beats = wake.div_duration_f64(beat).round();
                pause = beat.mul_f64(beats).saturating_sub(self.elapsed());
            }
            let mut is_stopped = self.run.is_stopped.subscribe();
            if time::timeout(pause, is_stopped.wait_for(|&stopped| stopped)).await.is_ok() {
                return None;
            }
            if self.dice.chance(self.profile.amnesia) {
                self.disconnect();
            }
            if let Ok(client) = self.connect().await {
                self.begin_turn();
                return Some(client);
            }
        }
    }

    /// Its next turn is as a new client, which has cached nothing.
    pub fn disconnect(&mut self) {
        self.client = None;
    }

    /// The client, from a cluster that has no excuse for not answering.
    pub async fn connect_surely(&mut self) -> Checked<Client> {
        self.begin_turn();
        let deadline = time::now() + self.profile.patience.call;
        loop {
            match self.connect().await {
                Err(_) if time::now() < deadline => time::sleep(self.profile.think_time).await,
                client => return client.map_err(|error| stalled("connecting", error)),
            }
        }
    }

    async fn connect(&mut self) -> Result<Client, Error> {
        if let Some(client) = &self.client {
            return Ok(client.clone());
        }
        let patience = self.profile.patience;
        let options = ClientOptions {
            operation_timeout: patience.call,
            attempt_timeout: patience.attempt,
            connect_timeout: patience.attempt,
            ..ClientOptions::default()
        };
        self.dice.shuffle(&mut self.addresses);
        Ok(self.client.insert(Client::connect(self.addresses.clone(), options).await?).clone())
    }
}

/// The answer to a legal call, or `None` if faults kept it from coming. Nothing excuses a refusal.
pub(super) fn excuse<T>(call: impl Display, result: Result<T, Error>) -> Checked<Option<T>> {
    match result {
        Err(Error::Refused(refusal)) => {
            Err(Violation::new(Property::ExpectedErrors, format!("{call} was refused: {refusal}")))
        }
        result => Ok(result.ok()),
    }
}

pub(super) fn stalled(call: impl Display, cause: impl Display) -> Violation {
    Violation::new(Property::Liveness, format!("{call} failed though no fault excuses it: {cause}"))
}
