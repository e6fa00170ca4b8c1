// Lets `settle` wait until Streamlit has finished the runs that the page has asked for so far.
(() => {
  const RERUN_SCRIPT = 11, NEW_SESSION = 4, SCRIPT_FINISHED = 6; // fields of Streamlit's BackMsg and ForwardMsg
  const reruns = { asked: 0, started: 0, finished: 0 };

  window.rerunsFinished = async () => {
    const asked = reruns.asked, end = performance.now() + 10_000; // Streamlit drops a request for a fragment that is gone.
    while (reruns.finished < asked && performance.now() < end) await new Promise((resume) => setTimeout(resume, 20));
  };

  // The numbers of a protobuf message's fields. These two messages have only whole numbers and fields with a length.
  function fieldsOf(data) {
    const bytes = new Uint8Array(data), fields = [];
    let at = 0;
    function number() {
      let value = 0;
      for (let unit = 1; ; unit *= 128) {
        value += (bytes[at] & 127) * unit;
        if (!(bytes[at++] & 128)) return value;
      }
    }
    while (at < bytes.length) {
      const tag = number(), value = number();
      fields.push(tag >> 3);
      if ((tag & 7) === 2) at += value;
    }
    return fields;
  }

  window.WebSocket = class extends WebSocket {
    constructor(...options) {
      super(...options);
      this.addEventListener("close", () => (reruns.finished = reruns.started = reruns.asked));
      this.addEventListener("message", ({ data }) => {
        const fields = fieldsOf(data);
        if (fields.includes(NEW_SESSION)) reruns.started = reruns.asked;
        if (fields.includes(SCRIPT_FINISHED)) reruns.finished = reruns.started;
      });
    }

    send(data) {
      if (fieldsOf(data).includes(RERUN_SCRIPT)) reruns.asked++;
      super.send(data);
    }
  };
})();
