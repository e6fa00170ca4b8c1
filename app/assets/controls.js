// Review controls for answers that are not one of a list. Each draws into `holder` and may return a key handler.

const CONTROLS = {};
