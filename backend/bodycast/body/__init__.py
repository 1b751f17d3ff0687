"""The SMPL-layout body: its model, kinematics, landmarks and pose prior."""
