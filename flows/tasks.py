"""The pipeline's stages as Prefect tasks."""

from nightrec.flows.report.page import write_report
from nightrec.flows.stages import stage
from nightrec.pipeline.night import evaluation, lists, night, similarities
from nightrec.pipeline.night.run import Run

make_room = stage("make room")(Run.make_room)
read_inputs = stage("read inputs")(night.read_night)
similar_items = stage("similar items")(similarities.write_similar_items)
similar_users = stage("similar users")(similarities.write_similar_users)
evaluate = stage("evaluate and learn")(evaluation.evaluate)
write_lists = stage("write lists")(lists.write_lists)
publish = stage("publish")(Run.publish)
report = stage("report")(write_report)
prune = stage("prune old runs")(Run.prune)
