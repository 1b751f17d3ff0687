"""The regressor's stages, from the command line's arguments."""

from argparse import Namespace

from bodycast.motion.weights import NAME, save_learned
from bodycast_training import processes
from bodycast_training.arguments import Schedule
from bodycast_training.motion.course import Course
from bodycast_training.motion.loop import Collaboration
from bodycast_training.motion.regression import Lessons, Regression, centred, labelled, untrained
from bodycast_training.motion.unlabelled import read_scenes
from bodycast_training.trainer import train

SCHEDULES = {
    "lift": Schedule(3000, 512, 5e-3),
    "regressor": Schedule(1400, 512, 3e-3),
    "collaborate": Schedule(600, 256, 1.5e-3),
}


def run_stage(args: Namespace) -> None:
    schedule = SCHEDULES[args.stage].overridden(args)
    with processes.joined(args.device) as device:
        weights = args.weights or (args.output if (args.output / NAME).exists() else None)
        course = Course.open(args.looks or args.output / "looks", weights, args.body)
        start = untrained(course.body, args.seed) if args.stage == "lift" else course.regressor
        renders, held_out = course.read(course.labelled), course.read(course.held_out)
        pictured = [] if args.stage == "lift" else [labelled(render) for render in renders]
        start = centred(start, renders) if pictured else start
        lessons = Lessons(course.projections(args.assets, renders), pictured, schedule)
        if args.stage == "collaborate":
            scenes = read_scenes(args.footage, args.photos, course)
            scenes += [render.scene for render in course.read(course.withheld)]
            task: Regression = Collaboration(start, lessons, held_out, device, course, scenes, args.smplify)
        else:
            task = Regression(args.stage, start, lessons, held_out, device)
        if not processes.rank():  # so that the output is a whole weights folder
            save_learned(course.learned, args.output)
        train(task, schedule, args.output)
