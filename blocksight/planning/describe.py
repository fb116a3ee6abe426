"""A plan, as text."""

from collections.abc import Callable

from blocksight.planning.sizing import Plan, ServicePlan, Traffic

_LINES: dict[str, Callable[[ServicePlan], str]] = {
    "service time, CPU ms a request": lambda service: f"{service.service_time * 1000:.2f}",
    "replicas at the peak": lambda service: f"{service.replicas}",
    "maxReplicas, for twice the peak": lambda service: f"{service.max_replicas}",
    "requests in flight a replica": lambda service: f"{service.in_flight:.2f}",
    "scaleTarget": lambda service: f"{service.scale_target}",
}


def describe(traffic: Traffic, plan: Plan, queued: Plan | None = None) -> str:
    """`queued` is the plan if requests that do not fit wait in front of the transformer."""
    rows_a_second = f"{traffic.rate * traffic.batch:,.10g}"
    lines = [
        f"Peak: {traffic.rate:,.10g} requests/s, batch size {traffic.batch} ({rows_a_second} rows/s).",
        f"At {plan.utilisation:.0%} utilisation the expected p99 is {plan.p99_ms:.1f} ms; "
        f"the goal is {traffic.p99_ms:g} ms.",
        "",
        f"{'replicas of 1 core':32}" + "".join(f"{name:>13}" for name in plan.services),
        *(
            f"{label:32}" + "".join(f"{figure(service):>13}" for service in plan.services.values())
            for label, figure in _LINES.items()
        ),
        "",
        f"replicas = {rows_a_second} rows/s x service time / ({plan.utilisation:g} x {traffic.batch} rows)",
        f"Run the predictor with --max_batch_delay_ms {plan.batch_delay_ms}.",
    ]
    if traffic.room:
        lines.append(
            f"A transformer has room for {traffic.room} such requests, and refuses {plan.refused:.1%}."
        )
    if queued and queued.replicas < plan.replicas:
        lines.append(
            f"With containerConcurrency: {traffic.room} Knative queues the others instead, and "
            f"{queued.services['transformer'].replicas} transformers are enough."
        )
    lines += [
        f"Even a scaleTarget of 1 is too high for the {name}: aim at {service.in_flight:.0%} of it."
        for name, service in plan.services.items()
        if service.in_flight < 0.995
    ]
    return "\n".join(lines)
