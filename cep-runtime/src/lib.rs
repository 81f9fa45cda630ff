//! Where and when qcep queries run: hosts, actors, migration, signals and the simulator.
