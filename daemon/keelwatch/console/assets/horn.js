// The sound. Silencing covers only what is sounding now: an escalation is a new change, and sounds.

import { h, icon, refresh } from "dom.js";

const LOST = "lost";
// The pitch in Hz, the beeps in a burst, and the seconds from one burst to the next.
const CALLS = { critical: [988, 5, 1.5], high: [784, 3, 3], medium: [587, 2, 6], low: [440, 1, 12], [LOST]: [330, 2, 4] };

export class Horn {
  #audio = new AudioContext();
  #volume = null;
  #calls = [];
  #silenced = new Set();
  #sounded = { keys: [], at: -Infinity };

  constructor() {
    this.button = h("button.sound", { title: "Test the sound", onclick: () => this.#test() });
    this.silencer = h("button.silencer", { hidden: true, onclick: () => this.#silence() }, icon("muted"), "Silence");
    // A browser allows no sound until someone has touched the page.
    for (const kind of ["click", "keydown"]) addEventListener(kind, () => this.#audio.resume());
    this.#audio.onstatechange = () => this.#update();
  }

  /** `standing` comes with the most urgent first. */
  follow(standing, lost) {
    const calling = standing.map(({ alarm }) => alarm).filter((alarm) => alarm.sound);
    this.#calls = calling.map(({ id, seq, priority }) => ({ key: `${seq} ${id}`, kind: priority }));
    if (lost) this.#calls.push({ key: LOST, kind: LOST });
    this.#silenced = new Set(this.#calls.map(({ key }) => key).filter((key) => this.#silenced.has(key)));
    this.#update();
  }

  #silence() {
    this.#silenced = new Set(this.#calls.map(({ key }) => key));
    this.#volume?.disconnect();
    this.#update();
  }

  async #test() {
    await this.#audio.resume();
    this.#burst(CALLS.low);
  }

  #update() {
    const allowed = this.#audio.state === "running";
    this.button.dataset.allowed = allowed;
    refresh(this.button, allowed, () => (allowed ? [icon("sound"), "Sound on"] : [icon("muted"), "Turn sound on"]));
    const calls = this.#calls.filter(({ key }) => !this.#silenced.has(key));
    this.silencer.hidden = !calls.length;
    if (!calls.length || !allowed) return;
    const [call, now] = [CALLS[calls[0].kind], this.#audio.currentTime];
    if (now - this.#sounded.at >= call[2] || calls.some(({ key }) => !this.#sounded.keys.includes(key))) {
      this.#sounded = { keys: calls.map(({ key }) => key), at: now };
      this.#burst(call);
    }
  }

  #burst([frequency, beeps]) {
    const [audio, start] = [this.#audio, this.#audio.currentTime];
    this.#volume?.disconnect();
    const volume = (this.#volume = new GainNode(audio, { gain: 0 }));
    for (let beep = 0; beep < beeps; beep++) {
      volume.gain.setTargetAtTime(0.4, start + 0.2 * beep, 0.005);
      volume.gain.setTargetAtTime(0, start + 0.2 * beep + 0.12, 0.01);
    }
    const tone = new OscillatorNode(audio, { type: "triangle", frequency });
    tone.connect(volume).connect(audio.destination);
    tone.start(start);
    tone.stop(start + 0.2 * beeps);
  }
}
