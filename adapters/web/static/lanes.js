// Lay branches out in lanes, from the story's end upwards, so that a further page only adds rows.

export class Lanes {
  /** For each lane, the branch that its line is heading up to. The first is kept for the group's story. */
  #heading = [null];

  /** Lanes that `pass` the row, those that `arrive` at its dot from below, and the one that it `leaves` by. */
  place(branch) {
    const heading = this.#heading;
    const lanesTo = (wanted) => [...heading.keys()].filter((lane) => heading[lane] && wanted(heading[lane]));
    const arrive = lanesTo((id) => id === branch.id);
    const pass = lanesTo((id) => id !== branch.id);
    for (const lane of arrive) heading[lane] = null;
    const free = heading.indexOf(null, 1);
    const lane = branch.on_path ? 0 : (arrive[0] ?? (free < 0 ? heading.length : free));
    // Takes share one line to their parent, or a turn with many of them would need as many lanes.
    const shared = branch.on_path ? -1 : heading.indexOf(branch.parent);
    const leaves = branch.parent ? (shared < 0 ? lane : shared) : null;
    if (leaves !== null) heading[leaves] = branch.parent;
    return { branch, lane, pass, arrive, leaves };
  }
}
