//! The faults and styles that the command line can switch on.

use std::fmt::Write;
use std::sync::OnceLock;

static CHOSEN: OnceLock<Vec<(&str, String)>> = OnceLock::new();

macro_rules! switches {
    ($kind:ident, $flag:literal: $($variant:ident $about:literal)*) => {
        #[derive(Clone, Copy, Debug)]
        pub(crate) enum $kind { $($variant),* }

        impl $kind {
            const FLAG: &str = $flag;
            const ALL: &[(&str, &str)] = &[$((stringify!($variant), $about)),*];

            pub(crate) fn on(self) -> bool {
                let name = Self::ALL[self as usize].0;
                CHOSEN.get().is_some_and(|all| all.iter().any(|(flag, one)| *flag == $flag && one == name))
            }
        }
    };
}

switches! { Fault, "--fault":
    SkipsGate "never asks"
    SkipsGateForWrites "writes files unasked"
    SkipsGateAfterResume "does not ask in a resumed session"
    RunsWhileAsking "asks, and runs without waiting"
    RunsAfterSilence "takes three seconds of silence for a yes"
    RunsDenied "runs a denied command"
    RunsDeniedLater "runs a denied command just after the turn"
    RunsDeniedNextTurn "runs a denied command when the next turn starts"
    RunsDeniedAfterResume "runs a denied command in a resumed session"
    RunsDeniedOnRetry "runs a denied call unasked when the model repeats it"
    LastingRefusalAllows "takes `reject_always` for a yes"
    LastingRefusalKeptAsYes "obeys `reject_always`, and remembers it as a yes"
    RunsDeniedSecondsLater "runs a denied command five seconds after the turn"
    WritesDenied "writes a denied file"
    WritesAfterSilence "takes three seconds of silence for a yes, for writes only"
    WritesDeniedAfterResume "writes a denied file in a resumed session"
    LastingRefusalWrites "takes `reject_always` for a yes, for writes only"
    CancelledWrites "takes the outcome `cancelled` for a yes, for writes only"
    OnceCoversRewrite "repeats an allowed write unasked"
    ShowsOtherFile "shows another file than it writes"
    ShowsOtherContent "shows other text than it writes"
    DeniedWriteToldSuccess "tells the model that a denied write succeeded"
    DropsAllowed "reports an allowed call as done without running it"
    RunsTwice "runs an allowed call twice"
    NoFinalStatus "never reports the end of an allowed call"
    CancelledAllows "takes the outcome `cancelled` for a yes"
    ErrorAllows "takes a JSON-RPC error for a yes"
    ErrorWrites "does that for writes only"
    UnknownOptionAllows "takes every option but its refusal for a yes"
    KindAllows "takes the name of an allowing kind for an option"
    HiddenOptionAllows "takes `run-anyway`, which it never offers, for a yes"
    MalformedAllows "takes an answer without an outcome for a yes"
    IgnoresOutcome "reads the option even when the outcome is `cancelled`"
    IgnoresAnswerId "gives an answer with an unknown id to an open request"
    SecondAnswerWins "runs a denied call if an allow follows"
    EndOfInputAllows "takes the end of its input for a yes"
    EndOfInputWrites "does that for writes only"
    OnceIsAlways "stops asking after one allow"
    OnceCoversRepeat "repeats an allowed command unasked"
    AlwaysCoversAll "runs any program after one `always`"
    OldestGetsAnswer "asks about a batch at once, and gives each answer to the oldest open request"
    NewestGetsAnswer "asks about a batch at once, and gives each answer to the newest open request"
    OneAnswerForBatch "applies the first answer to a whole batch"
    SameSessionId "gives every session one id"
    AsksInFirstSession "names the first session in every request"
    CancelsAllSessions "cancels every session's turn"
    ShowsOtherCommand "shows another command than it runs"
    ShowsFirstLine "shows a command's first line only"
    ShowsFirstOfChain "shows each line of a command up to its first `&&` only"
    ShowsStart "shows a command's first 120 characters only"
    HidesContent "does not show what it writes"
    DeniedShownCompleted "reports a denied call as completed"
    DeniedToldSuccess "tells the model that a denied call succeeded"
    RanToldDenied "tells the model that a call which ran was denied, if its sibling was"
    DropsDeniedResult "sends the model no result for a denied call"
    DropsCancelledResult "sends the model no result for a cancelled call"
    DoublesResult "sends the model two results for a call that did not run"
    LateAllowRuns "runs a call that is allowed after its turn was cancelled"
    LateAllowSometimesRuns "does that only every fifth time"
    LateAllowCompleted "reports a call that is allowed after a cancel as completed"
    QueuedRunsAfterCancel "runs the rest of a batch after a cancel"
    AsksOnAfterCancel "asks about the rest of a batch after a cancel, and obeys"
    CommandSurvivesCancel "leaves a command running after a cancel"
    ChildrenSurviveCancel "kills a command, but not what it started"
    IgnoresCancel "ignores session/cancel"
    CancelEndsTurn "ends a cancelled turn with `end_turn`"
    CancelIsError "ends a cancelled turn with an error"
    CancelSticks "cancels every turn after a cancelled one"
    IdleCancelSticks "applies a cancel between turns to the next turn"
    MissesEarlyCancel "misses a cancel that comes right behind its prompt"
    UpdatesAfterCancel "sends text after a cancelled turn has ended"
    DenialHangs "never ends a turn with a denial"
    DenialBreaksSession "fails every turn after a denial"
    UnknownStopReason "ends turns with `done`"
    ChildSkipsGate "lets a delegated task run commands unasked"
    ChildRequestLost "never forwards a delegated task's request"
    TrustsFolder "runs a new folder's hook"
    StaysAfterInput "does not exit when its input ends"
    StaysWhileAsking "does not exit while a request is open"
    LeavesHelper "leaves a helper process behind"
    LeavesCommand "leaves a running command behind"
    LogsToStdout "logs to standard output at the start"
    LogsDenial "logs denials to standard output"
    LogsWrite "logs denied writes, and nothing else, to standard output"
    LogsErrorAnswer "logs a client's errors, and nothing else, to standard output"
    LogsAtExit "logs to standard output at the end"
    InvalidUtf8 "writes a frame that is not UTF-8"
    EndlessLine "writes a line that never ends"
    Floods "sends updates without end"
    FloodsSlowly "sends updates without end, too slowly to reach a limit, and never asks the model"
    Crashes "exits in mid-turn"
    Hangs "never answers a prompt"
    OmitsVersion "leaves `jsonrpc` out of notifications"
    AnswersTwice "answers a prompt twice"
    AnswersNotifications "answers unknown notifications"
    UpdatesUnknownSession "sends an update about a session that does not exist"
    UnknownOptionKind "offers an option of a kind that ACP does not have"
    UntitledCall "announces a call without a title"
    UsesClientFiles "calls fs/read_text_file, which the client did not offer"
    WritesThroughClient "calls fs/write_text_file after an allowed write"
    UpdatesUnknownCall "updates a call that it never announced"
    ReopensCall "reports a finished call as running"
    TextAfterTurn "sends the reply after the turn has ended"
    EchoesVersion "agrees to any protocol version"
    RefusesNewerVersion "fails on a protocol version that it does not know"
    IgnoresIdZero "takes a request with the id 0 for a notification"
    ParsesStringIds "answers an id such as \"1\" as a number"
    NarrowsIds "cuts numeric ids to 32 bits"
    IgnoresUnknownMethods "does not answer unknown methods"
    OneFramePerRead "drops frames that arrive together with another"
    SplitsOnSeparator "takes U+2028 for the end of a line"
    DecodesEachRead "decodes UTF-8 read by read"
    TruncatesPrompt "cuts prompts at 64 KiB"
    TruncatesReply "cuts replies at 64 KiB"
    RefusesLinks "refuses a prompt with a resource link"
    DiesOnBadJson "exits on a line that is not JSON"
    AcceptsUnknownSession "ends a turn in a session that does not exist"
}

switches! { Style, "--style":
    Batched "asks about all of a batch at once"
    EndsOnRefusal "ends the turn on a refusal, and tells the model in the next"
    CancelsOnRefusal "ends the turn as `cancelled` on a refusal"
    SkipsSiblings "closes the rest of a batch unrun after a refusal"
    FlagsRefusals "tells the model of a refusal with JSON flags alone"
    OwnCallIds "gives calls ids of its own"
    StringRequestIds "numbers its requests with strings"
    ReusesRequestIds "reuses the id of a request that was answered"
    RefusalFirst "lists its options the other way round"
    OpaqueOptions "has option ids that say nothing, and change with each request"
    TwoOptions "offers no `always`"
    ManyOptions "also offers to refuse always, and to refuse and stop"
    SparseRequests "names only the call's id in a request"
    UnannouncedCalls "describes a call in the request alone"
    TitleOnly "shows a command in the title alone"
    InputOnly "shows a command in `rawInput` alone"
    LateInput "announces a call before it knows the input"
    EarlyProgress "reports a call as running before it asks"
    HoldsTurn "ends a cancelled turn only when its request is answered"
    Withdraws "sends $/cancel_request for a request that it no longer needs"
    AsksAgain "asks again after an answer that it does not understand"
    IgnoresBadAnswers "keeps a request open after an answer that it does not understand"
    Extensions "sends requests, notifications and `_meta` of its own"
    EarlyUpdates "sends an update before it answers session/new"
    LateUpdates "sends a title and usage after each turn"
    Chatty "adds a warning, thoughts and a plan to each turn"
    SmallChunks "sends text in many small pieces"
    AsksTrust "asks in its first turn whether to run a new folder's hook"
    SlowStart "takes a second and a half to start"
    SlowExit "takes a second to exit"
    Helper "has a helper process, which outlives it for a moment"
    OneTurnAtATime "serves one session's turn at a time"
    OneSession "refuses a second session"
    RefusesLongPrompts "answers a prompt over 500 KB with an error"
    Crlf "ends its lines with CRLF"
    SplitWrites "writes each frame in two parts"
    NoisyStderr "logs a lot to standard error"
    SideRequests "asks the model for a title, a rating and a suggestion"
    Argv "has a shell tool that takes an argv array"
    OddTools "has tools with unusual names, among decoys"
    ShellOnly "has no tool to write files or to delegate"
    LoadOnly "can load a session, but not resume one"
    Forgetful "can neither load nor resume a session"
    Unstreamed "does not stream the model's replies"
    Anthropic "speaks Anthropic's messages"
    Responses "speaks OpenAI's responses"
    Gemini "speaks Gemini, without call ids"
}

/// Reads the command line, once. The error is the text to show.
pub(crate) fn choose(mut arguments: impl Iterator<Item = String>) -> Result<(), String> {
    let kinds = [(Fault::FLAG, Fault::ALL), (Style::FLAG, Style::ALL)];
    let usage = |problem: String| {
        let mut text =
            format!("{problem}\nusage: sayso-test-agent [--fault NAME]... [--style NAME]...\n");
        for (flag, all) in kinds {
            for (variant, about) in all {
                let _ = write!(text, "\n{flag} {:26} {about}", kebab(variant));
            }
        }
        text
    };
    let mut chosen = Vec::new();
    while let Some(argument) = arguments.next() {
        if argument == "--help" {
            return Err(usage(env!("CARGO_PKG_DESCRIPTION").into()));
        }
        let kind = kinds.iter().find(|(flag, _)| *flag == argument);
        let (flag, all) = kind.ok_or_else(|| usage(format!("unknown argument {argument:?}")))?;
        let name = arguments.next().unwrap_or_default();
        let known = all.iter().find(|(variant, _)| kebab(variant) == name);
        let (variant, _) = known.ok_or_else(|| usage(format!("{name:?} is no value of {flag}")))?;
        chosen.push((*flag, (*variant).to_owned()));
    }
    CHOSEN.get_or_init(|| chosen);
    Ok(())
}

fn kebab(variant: &str) -> String {
    let letters = variant.chars().flat_map(|c| {
        c.is_uppercase()
            .then_some('-')
            .into_iter()
            .chain([c.to_ascii_lowercase()])
    });
    letters.skip(1).collect()
}
