<!-- The drawer task: the arm faces a fixed cabinet along +x, and the lower drawer slides out
     towards it. Nothing drives the drawer or ties it to the gripper. -->
<mujoco model="articulated">
  <include file="table.xml"/>
  <include file="arm7.xml"/>

  <option timestep="0.002" integrator="implicitfast"/>
  <statistic center="0.5 0 0.22" extent="1"/>
  <visual>
    <global azimuth="58" elevation="-18" fovy="36"/>
  </visual>

  <default>
    <default class="wood">
      <geom type="box" material="carcass" solref="0.005 1"/>
    </default>
    <default class="handle">
      <geom type="cylinder" size="0.009" material="brass" mass="0.03" solref="0.005 1"/>
    </default>
  </default>

  <asset>
    <material name="carcass" rgba="0.55 0.38 0.24 1" specular="0.1"/>
    <material name="front" rgba="0.80 0.62 0.42 1" specular="0.1"/>
    <material name="brass" rgba="0.90 0.76 0.30 1"/>
  </asset>

  <worldbody>
    <!-- The origin is on the table, under the middle of the cabinet's face. -->
    <body name="cabinet" pos="0.85 0 0" childclass="wood">
      <geom name="plinth" pos="0.14 0 0.04" size="0.14 0.17 0.04"/>
      <geom name="left_side" pos="0.14 0.18 0.21" size="0.14 0.01 0.21"/>
      <geom name="right_side" pos="0.14 -0.18 0.21" size="0.14 0.01 0.21"/>
      <geom name="back" pos="0.275 0 0.25" size="0.005 0.17 0.17"/>
      <geom name="top" pos="0.13 0 0.43" size="0.155 0.2 0.01"/>
      <geom name="upper_front" pos="-0.008 0 0.335" size="0.008 0.178 0.08" material="front"/>
      <geom name="upper_handle" class="handle" fromto="-0.065 -0.08 0.335 -0.065 0.08 0.335"/>
      <geom class="handle" fromto="-0.065 -0.07 0.335 -0.016 -0.07 0.335" size="0.005"/>
      <geom class="handle" fromto="-0.065 0.07 0.335 -0.016 0.07 0.335" size="0.005"/>

      <body name="drawer" pos="0 0 0.168">
        <joint name="drawer" type="slide" axis="-1 0 0" range="0 0.2" damping="5"
               frictionloss="0.5" solreflimit="0.005 1" solimplimit="0.99 0.999 0.001"/>
        <geom name="drawer_front" pos="-0.008 0 0" size="0.008 0.178 0.08" mass="0.3"
              material="front"/>
        <geom name="drawer_floor" pos="0.125 0 -0.07" size="0.125 0.155 0.004" mass="0.2"/>
        <geom name="drawer_left" pos="0.125 0.16 -0.01" size="0.125 0.005 0.064" mass="0.1"
              material="front"/>
        <geom name="drawer_right" pos="0.125 -0.16 -0.01" size="0.125 0.005 0.064" mass="0.1"
              material="front"/>
        <geom name="drawer_back" pos="0.245 0 -0.01" size="0.005 0.155 0.064" mass="0.1"
              material="front"/>
        <geom name="handle" class="handle" fromto="-0.065 -0.08 0 -0.065 0.08 0"/>
        <geom class="handle" fromto="-0.065 -0.07 0 -0.016 -0.07 0" size="0.005"/>
        <geom class="handle" fromto="-0.065 0.07 0 -0.016 0.07 0" size="0.005"/>
        <site name="handle" pos="-0.065 0 0" size="0.004" group="3"/>
      </body>
    </body>
  </worldbody>

  <!-- The slide joint stands for the runners and their end stops. -->
  <contact>
    <exclude body1="cabinet" body2="drawer"/>
  </contact>

  <!-- Jaws open and level, the tool 0.12 m in front of the handle's mean start. -->
  <keyframe>
    <key name="start" qpos="0 1.06530 0 1.62748 0 -1.12199 0  0.04 0.04  0"/>
  </keyframe>
</mujoco>
