type Preset = {
  command: string[];
  /** The commands that install the agent, and that sign it in. */
  install: string;
  signIn: string;
  /** Variables that make it ask first, for an agent that has no mode for that. */
  askingEnv?: Record<string, string>;
};

export const ACP_PRESETS: Record<string, Preset> = {
  claude: {
    command: ["claude-agent-acp"],
    install: "npm install -g @agentclientprotocol/claude-agent-acp",
    signIn: "claude /login",
  },
  codex: { command: ["codex-acp"], install: "npm install -g @zed-industries/codex-acp", signIn: "codex login" },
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
