// How lark-cli prints results and failures.
const EXIT_CODES = { api: 1, validation: 2, authentication: 3, authorization: 3, config: 3, network: 4 };

export class Failure extends Error {
  constructor(error) {
    super(error.message);
    this.error = error;
  }

  report({ output }) {
    const { error } = this;
    if (error.code && output === "old") return print({ code: error.code, msg: error.message });
    if (error.code && output === "exit_zero") return print({ ok: false, error });
    console.error(`The request failed.\n${JSON.stringify({ ok: false, identity: "bot", error }, null, 2)}`);
    process.exitCode = EXIT_CODES[error.type];
  }
}

export function invalid(message) {
  return new Failure({ type: "validation", subtype: "invalid_argument", message });
}

export function print(document) {
  console.log(JSON.stringify(document, null, 2));
}
