import { BUILTIN } from "../agents/roster.ts";
import { bullets, type Command } from "./command.ts";

export const help: Command = {
  name: "help",
  run({ commands, words, byOwner, assignment, builtin }) {
    const described: Record<string, string> = words.help;
    const usable = commands.filter(
      ({ name, builtinOnly, needsBuiltin }) =>
        described[name] && (!builtinOnly || assignment.name === BUILTIN) && (!needsBuiltin || builtin),
    );
    const list = (ownerOnly: boolean) =>
      bullets(
        usable
          .filter((command) => Boolean(command.ownerOnly) === ownerOnly)
          .map(({ name, usage }) => `\`/${name}${usage ? ` ${usage}` : ""}\` ${described[name]}`),
      );
    return [words.helpIntro, list(false), ...(byOwner ? [`**${words.forOwner}**`, list(true)] : [])].join("\n\n");
  },
};
