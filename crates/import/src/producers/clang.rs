//! The traces of clang's `-ftime-trace`.

use crate::labels::Label;
use opmeter_model::Kind;

/// Whether `-ftime-trace` wrote the trace. One that was cut short has only its innermost spans.
pub fn is_llvm(labels: &[Label]) -> bool {
    const GIVEAWAYS: [&str; 11] = [
        "ExecuteCompiler",
        "Total ExecuteCompiler",
        "Total OptModule",
        "Total Link",
        "RunPass",
        "ParseDeclarationOrFunctionDefinition",
        "ParseClass",
        "InstantiateFunction",
        "EvaluateAsRValue",
        "CodeGen Function",
        "ModuleToFunctionPassAdaptor",
    ];
    labels.iter().any(|label| {
        matches!(label.key.kind, Kind::Pass | Kind::Default)
            && GIVEAWAYS.iter().any(|name| name.as_bytes() == label.name.as_bytes())
    })
}
