//! Functions that stand for another expression, chosen once their arguments' types are final.

use std::fmt::{self, Debug};
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::{Result, internal_err};
use datafusion::logical_expr::expr::Placeholder;
use datafusion::logical_expr::simplify::{ExprSimplifyResult, SimplifyContext};
use datafusion::logical_expr::{
    ColumnarValue, Expr, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature,
    lit,
};

use super::any_arguments;
use crate::typing::Scope;

type Expand = dyn Fn(Vec<Expr>, &Scope) -> Result<Expr> + Send + Sync;

/// A function that the typing pass replaces. Its name is its identity.
#[derive(Clone)]
pub struct Rewrite {
    name: String,
    expand: Arc<Expand>,
    hides_type: bool,
}

impl Rewrite {
    pub fn new(
        name: impl Into<String>,
        expand: impl Fn(Vec<Expr>, &Scope) -> Result<Expr> + Send + Sync + 'static,
    ) -> Self {
        Self { name: name.into(), expand: Arc::new(expand), hides_type: false }
    }

    /// Its operand, which until the typing pass seems to be a null that fits any type.
    pub fn untyped() -> Self {
        Self { hides_type: true, ..Self::new("untyped", |mut operands, _| Ok(operands.remove(0))) }
    }

    pub fn call(self, arguments: Vec<Expr>) -> Expr {
        ScalarUDF::from(self).call(arguments)
    }

    /// The expression that the call stands for. It needs no further typing.
    pub fn expand(&self, arguments: Vec<Expr>, scope: &Scope) -> Result<Expr> {
        (self.expand)(arguments, scope)
    }
}

impl Debug for Rewrite {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.name)
    }
}

impl PartialEq for Rewrite {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Rewrite {}

impl Hash for Rewrite {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

impl ScalarUDFImpl for Rewrite {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        any_arguments()
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        internal_err!("the type of {} depends on its constants", self.name)
    }

    fn return_field_from_args(&self, call: ReturnFieldArgs) -> Result<FieldRef> {
        if self.hides_type {
            return Ok(Arc::new(Field::new(&self.name, DataType::Null, true)));
        }
        let stand_ins =
            call.arg_fields.iter().zip(call.scalar_arguments).map(|argument| match argument {
                (_, Some(constant)) => lit((*constant).clone()),
                (field, None) => Expr::Placeholder(Placeholder::new_with_field(
                    "$1".into(),
                    Some(Arc::clone(field)),
                )),
            });
        let scope = Scope::empty();
        let data_type = scope.type_of(&self.expand(stand_ins.collect(), &scope)?)?;
        Ok(Arc::new(Field::new(&self.name, data_type, true)))
    }

    /// DataFusion simplifies the arguments of a table function without analyzing them.
    fn simplify(
        &self,
        arguments: Vec<Expr>,
        context: &SimplifyContext,
    ) -> Result<ExprSimplifyResult> {
        self.expand(arguments, &Scope::over(context.schema())).map(ExprSimplifyResult::Simplified)
    }

    fn invoke_with_args(&self, _: ScalarFunctionArgs) -> Result<ColumnarValue> {
        internal_err!("{} was not rewritten", self.name)
    }
}
