type Preset = {
  command: string[];
  /** The commands that install the agent, and that sign it in. */
  install: string;
  signIn: string;
  /** Variables that make it ask first, where the names of its modes do not tell. */
  askingEnv?: Record<string, string>;
};

export const ACP_PRESETS: Record<string, Preset> = {
  claude: {
    command: ["claude-agent-acp"],
    install: "npm install -g @agentclientprotocol/claude-agent-acp",
    signIn: "claude /login",
  },
  codex: {
    command: ["codex-acp"],
    install: "npm install -g @agentclientprotocol/codex-acp",
    signIn: "codex login",
    // It starts in "agent" and writes unasked. Other agents give that name to a mode that does ask.
    askingEnv: { INITIAL_AGENT_MODE: "read-only" },
  },
  gemini: { command: ["gemini", "--acp"], install: "npm install -g @google/gemini-cli", signIn: "gemini" },
  opencode: {
    command: ["opencode", "acp"],
    install: "npm install -g opencode-ai",
    signIn: "opencode auth login",
    askingEnv: { OPENCODE_PERMISSION: '{"edit":"ask","bash":"ask"}' },
  },
  qwen: { command: ["qwen", "--acp"], install: "npm install -g @qwen-code/qwen-code", signIn: "qwen" },
  "mcode-acp": { command: ["mcode", "acp"], install: "npm install -g @minimax-ai/code", signIn: "mcode login" },
};
